"""The parts of a manifest around its spec, checked as the API server would check them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from godotz.api.base import Model
from godotz.api.values import SUBDOMAIN, DataKey, NamespaceName, ObjectName, matching

_QUALIFIED_PART = r"[A-Za-z0-9]([-A-Za-z0-9._]{0,61}[A-Za-z0-9])?"


def _qualified_keys(entries: dict[str, str]) -> dict[str, str]:
    for key in entries:
        if not re.fullmatch(rf"({SUBDOMAIN}/)?{_QUALIFIED_PART}", key):
            raise ValueError(f"{key!r} is not a key such as team or example.com/team")
    return entries


_LabelValue = Annotated[
    str, matching(f"({_QUALIFIED_PART})?", "a label's value; use up to 63 letters, digits, '-', '_' and '.'")
]


class FileMetadata(Model):
    name: ObjectName
    namespace: NamespaceName | None = None
    labels: Annotated[dict[str, _LabelValue], AfterValidator(_qualified_keys)] = Field(default_factory=dict)
    annotations: Annotated[dict[str, str], AfterValidator(_qualified_keys)] = Field(default_factory=dict)

    # What `kubectl get -o yaml` adds. It is the cluster's to write, so it is read and left out.
    uid: Any = Field(None, exclude=True)
    generation: Any = Field(None, exclude=True)
    resource_version: Any = Field(None, exclude=True)
    creation_timestamp: Any = Field(None, exclude=True)
    managed_fields: Any = Field(None, exclude=True)
    finalizers: Any = Field(None, exclude=True)
    owner_references: Any = Field(None, exclude=True)


class Envelope(Model):
    api_version: str
    kind: str
    metadata: FileMetadata
    spec: dict[str, Any] = Field(default_factory=dict)
    status: Any = Field(None, exclude=True)


class ConfigMapFile(Model):
    api_version: Literal["v1"]
    kind: str
    metadata: FileMetadata
    data: dict[DataKey, str] = Field(default_factory=dict)
    binary_data: dict[DataKey, str] = Field(default_factory=dict)
    immutable: bool = False
