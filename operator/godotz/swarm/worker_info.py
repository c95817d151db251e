"""What a worker can do. It travels in the identity under which the worker polls Temporal."""

from typing import Self

from pydantic import ValidationError

from godotz.stored import Data


class WorkerInfo(Data):
    name: str
    enforcement: str | None = None
    """How its sandbox holds limits. None if it has no sandbox."""
    obstacle: str = ""
    """Why it has none."""

    @classmethod
    def parse(cls, identity: str) -> Self:
        try:
            return cls.model_validate_json(identity)
        except ValidationError:
            return cls(name=identity)

    @property
    def identity(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
