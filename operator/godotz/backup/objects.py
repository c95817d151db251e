"""Creates the objects that the cluster lacks, and knows which uid each has got. One that exists is never changed."""

import base64
from http import HTTPStatus

from godotz.api.base import Ref
from godotz.api.names import API_VERSION, CREATED_AT, EVENT, FINALIZER, RESTORING
from godotz.api.values import Json
from godotz.audit import marks
from godotz.backup.backends import Backends
from godotz.backup.contents import SavedObject
from godotz.clients.kube import KubeApiError, endpoint
from godotz.controllers.shared.repositories import event_purpose

# Of these, the older goes first, and a restore creates many in one second.
_ORDERED_BY_AGE = ("SwarmRun", "ModelRoute")
_CONTENT = ("spec", "data", "binaryData", "type", "immutable")


class ObjectRestore:
    def __init__(self, backends: Backends) -> None:
        self._kube = backends.kube
        self._seal = backends.seal
        self.uids: dict[str, str] = {}
        """From its uid in the backup to that of the object of its name, whoever has made that."""
        self.created: dict[Ref, str] = {}
        """The uids in the backup of those that this restore has made, also before an interruption."""
        self.refusals: list[str] = []

    @property
    def new_uids(self) -> dict[str, str]:
        return {uid: self.uids[uid] for uid in self.created.values()}

    async def restore(self, saved: SavedObject) -> Json | None:
        """Returns the object of its name. None if its owner is gone, or the API server refuses it."""
        owners = [it for it in saved.manifest["metadata"].get("ownerReferences", ()) if it["apiVersion"] == API_VERSION]
        if any(owner["uid"] not in self.uids for owner in owners):
            return None
        present = await self._kube.get(saved.ref)
        try:
            present = present or await self._kube.create(self._manifest(saved, owners))
        except KubeApiError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.CONFLICT):
                raise
            self.refusals.append(f"{saved.ref}: {error.message}")
            return None
        self.uids[saved.uid] = present["metadata"]["uid"]
        if present["metadata"].get("annotations", {}).get(RESTORING) == saved.uid:
            self.created[saved.ref] = saved.uid
        return present

    async def finish(self, saved: SavedObject) -> None:
        """Its fields go back to their managers, or Flux and kubectl could never remove one. A create cannot do that."""
        if saved.ref not in self.created:
            return
        managers = [each for each in saved.manifest["metadata"].get("managedFields", ()) if not each.get("subresource")]
        managers = [each for each in managers if not marks.is_users(each)]  # only that user may write under that name
        metadata: Json = {"annotations": {RESTORING: None}} | ({"managedFields": managers} if managers else {})
        try:
            await self._kube.merge(saved.ref, {"metadata": metadata})
        except KubeApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    def _manifest(self, saved: SavedObject, owners: list[Json]) -> Json:
        ref, old = saved.ref, saved.manifest["metadata"]
        annotations = old.get("annotations", {}) | {RESTORING: saved.uid}
        if ref.kind in _ORDERED_BY_AGE:
            annotations.setdefault(CREATED_AT, old["creationTimestamp"])
        content = {part: saved.manifest[part] for part in _CONTENT if part in saved.manifest}
        if saved.event:
            purpose = event_purpose(ref, content["spec"]["swarm"], content["spec"].get("input"))
            annotations[EVENT] = base64.b64encode(self._seal.close(saved.event, purpose)).decode()
        if ref.kind == "SwarmRun":
            content["spec"] = _without_instructors(content["spec"])
        metadata = {field: old[field] for field in ("name", "namespace", "labels") if field in old} | {
            "annotations": annotations,
            "finalizers": [each for each in old.get("finalizers", ()) if each == FINALIZER],
            "ownerReferences": [owner | {"uid": self.uids[owner["uid"]]} for owner in owners],
        }
        return {"apiVersion": endpoint(ref.kind)[0], "kind": ref.kind, "metadata": metadata, **content}


def _without_instructors(spec: Json) -> Json:
    """The admission policy lets nobody write another's name. The trail and the run's files have it."""
    given = spec.get("instructions", {})
    unnamed = {id_: {field: value for field, value in each.items() if field != "by"} for id_, each in given.items()}
    return spec | {"instructions": unnamed} if given else spec
