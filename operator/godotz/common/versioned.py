"""The base of everything that godotz stores outside a resource, so that each format has a version."""

import json
from typing import Self

from pydantic import BaseModel, ConfigDict

from godotz.errors import StalledError


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Versioned(FrozenModel):
    """A new field with a default keeps the version. Any other change raises it and migrates in `load`."""

    version: int = 1

    @classmethod
    def load(cls, content: str | bytes) -> Self:
        try:
            data = json.loads(content)
            version = data["version"]
            known = cls.model_fields["version"].default
            if version > known:
                raise StalledError(
                    "NewerFormat",
                    f"A stored {cls.__name__} has version {version}, and this godotz reads up to {known}. Upgrade it.",
                )
            return cls.model_validate(data)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            # Only the kind of error: the content may be a secret.
            raise StalledError(
                "DamagedState",
                f"A stored {cls.__name__} is damaged ({type(error).__name__}). Restore it from a backup.",
            ) from None

    def dump(self) -> str:
        return self.model_dump_json()
