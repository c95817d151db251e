"""How a command has the API server vouch for who made a write.

The write adds an annotation that says what it changes, under a field manager that is named for the user. The API server
keeps track of which manager wrote each annotation, and the admission policy `actors.godotz.ai` lets nobody write one
under another's name. So a mark that is copied or edited belongs to another manager, and is harmless text.
"""

import secrets
from datetime import UTC, datetime
from http import HTTPStatus

from pydantic import ValidationError

from godotz.api.base import Ref
from godotz.api.names import GROUP, ROTATE
from godotz.api.values import Json
from godotz.audit.settings import Changes, between, settings_of
from godotz.clients.kube import Kube, KubeApiError
from godotz.common.versioned import FrozenModel

POLICY = f"actors.{GROUP}"
MARK_PREFIX = f"acts.{GROUP}/"
MANAGER_PREFIX = "godotz-user:"

_NOBODY = f"{MANAGER_PREFIX}godotz:nobody"
# Another user may take one back and make it again, while the first mark is still there.
_REPEATABLE = (ROTATE, "rollback")
_LONGEST_MANAGER = 128
# So many acts on one object keep their actors while the operator is down.
_MARKS_KEPT = 20
_MARKED_TRIES = 8


class Mark(FrozenModel):
    number: int
    """Orders the marks of one object."""
    at: datetime
    changes: Changes


async def create(kube: Kube, manifest: Json) -> Json:
    """As `Kube.create`, in the user's name."""
    manager = await _manager(kube)
    annotations = _annotations(None, manifest)
    if not (manager and annotations):
        return await kube.create(manifest)
    return await kube.create(_merged(manifest, {"metadata": {"annotations": annotations}}), manager=manager)


async def replace(kube: Kube, before: Json, after: Json) -> Json:
    """As `Kube.replace`, in the user's name. `before` is the object as it was read, and `after` an edited copy."""
    manager = await _manager(kube)
    annotations = _annotations(before, after)
    if not (manager and annotations):
        return await kube.replace(after)
    metadata = {"resourceVersion": before["metadata"]["resourceVersion"], "annotations": annotations}
    return await kube.replace(_merged(after, {"metadata": metadata}), manager=manager)


async def merge(kube: Kube, ref: Ref, patch: Json) -> Json:
    """As `Kube.merge`, in the user's name. An object that never holds still is patched with no mark."""
    manager = await _manager(kube)
    for _ in range(_MARKED_TRIES):
        before = await kube.get(ref) if manager else None
        annotations = _annotations(before, _merged(before, patch)) if before else {}
        if not (manager and before and annotations):
            break
        # With the version, the mark cannot claim what somebody else has done a moment earlier.
        metadata = {"resourceVersion": before["metadata"]["resourceVersion"]} | patch.get("metadata", {})
        metadata["annotations"] = metadata.get("annotations", {}) | annotations
        try:
            return await kube.merge(ref, patch | {"metadata": metadata}, manager=manager)
        except KubeApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    return await kube.merge(ref, patch)


def marks_on(raw: Json) -> dict[str, Mark]:
    """By annotation, oldest first, whoever has written them."""
    found = {}
    for name, text in (raw["metadata"].get("annotations") or {}).items():
        if name.startswith(MARK_PREFIX):
            try:
                found[name] = Mark.model_validate_json(text)
            except ValidationError:
                continue
    return dict(sorted(found.items(), key=lambda item: item[1].number))


def author(raw: Json, written_by: dict[str, str], setting: str) -> str | None:
    """The user whose mark says that they gave the setting the value that it has."""
    value = settings_of(raw).get(setting)
    for name, mark in reversed(marks_on(raw).items()):
        if name in written_by and setting in mark.changes:
            is_still_theirs = setting not in _REPEATABLE or written_by.get(setting) == written_by[name]
            return written_by[name] if value and mark.changes[setting][1] == value and is_still_theirs else None
    return None


def is_users(entry: Json) -> bool:
    """Whether that entry of managedFields is named for a user."""
    return str(entry.get("manager", "")).startswith(MANAGER_PREFIX)


def writers(raw: Json) -> dict[str, str]:
    """The user in whose name each mark and each repeatable request was written. A copy has none."""
    found = {}
    for entry in filter(is_users, raw["metadata"].get("managedFields") or ()):
        if entry.get("operation") == "Update":  # an apply shares the fields that it merely repeats
            owned = entry.get("fieldsV1", {})
            for field in (*owned.get("f:metadata", {}).get("f:annotations", {}), *owned.get("f:spec", {})):
                name = field.removeprefix("f:")
                if name.startswith(MARK_PREFIX) or name in _REPEATABLE:
                    found[name] = entry["manager"].removeprefix(MANAGER_PREFIX)
    return found


async def is_vouched_for(kube: Kube, ref: Ref) -> bool:
    """A dry run shows whether the policy is enforced for this very object, and needs no right to read policies."""
    false = {"metadata": {"annotations": {f"{MARK_PREFIX}{secrets.token_hex(8)}": "{}"}}}
    try:
        await kube.merge(ref, false, dry_run=True, manager=_NOBODY)
    except KubeApiError as error:
        return error.status == HTTPStatus.FORBIDDEN and f"ValidatingAdmissionPolicy '{POLICY}'" in error.message
    return False


async def _manager(kube: Kube) -> str | None:
    user = await kube.user_name()
    manager = f"{MANAGER_PREFIX}{user}"
    return manager if user and manager.isprintable() and len(manager.encode()) <= _LONGEST_MANAGER else None


def _annotations(before: Json | None, after: Json) -> dict[str, str | None]:
    """A patch that adds the mark and removes the oldest. Empty for a write that is no act."""
    changes = between(settings_of(before), settings_of(after))
    if not changes:
        return {}
    earlier = marks_on(before) if before else {}
    number = max((each.number for each in earlier.values()), default=0) + 1
    mark = Mark(number=number, at=datetime.now(UTC).replace(microsecond=0), changes=changes)
    removed: dict[str, str | None] = dict.fromkeys(list(earlier)[: 1 - _MARKS_KEPT])
    return removed | {f"{MARK_PREFIX}{secrets.token_hex(8)}": mark.model_dump_json()}


def _merged(target: Json, patch: Json) -> Json:
    """A JSON merge patch, on a copy."""
    result = dict(target)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = _merged(result.get(name) or {}, value) if isinstance(value, dict) else value
    return result
