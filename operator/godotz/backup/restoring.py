"""Restores a backup. It only adds to what the stack has, so each step can be repeated."""

import asyncio
import re
import uuid
from collections import Counter

from godotz.api import Mutation
from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.values import Json, timestamp
from godotz.audit import copying
from godotz.audit.actors import Actor
from godotz.audit.database import migrate
from godotz.audit.entries import Anchor
from godotz.audit.events import Event
from godotz.audit.spool import Spool
from godotz.backup import namespaces, records, runs, store_files, trust_root
from godotz.backup.backends import Backends
from godotz.backup.checking import Checked, readable
from godotz.backup.contents import SavedObject
from godotz.backup.objects import ObjectRestore
from godotz.clients.kube import new_object
from godotz.clients.state_configmaps import StateRecord
from godotz.errors import count
from godotz.evolution.approval import patch_digest
from godotz.ledger.snapshot import LedgerEntry, import_ledger
from godotz.swarm.run.run_files import RunFiles

_OF_A_RUN = re.compile(r"(?:totals|book):run(?:-tokens)?:(.+)")


class Restore:
    def __init__(self, backup: Checked, backends: Backends) -> None:
        self._backup = backup
        self._reader = backup.reader
        self._backends = backends
        self._kube = backends.kube
        self._objects = ObjectRestore(backends)
        self._run_ids: dict[str, str] = {}
        self._patches: dict[str, str] = {}
        self._moved_entries = 0
        self.counts = Counter[str]()
        self.notes = list(backup.header.warnings)
        self.refusals = self._objects.refusals

    async def check(self) -> None:
        """That each backend answers, and that the backup belongs here."""
        await trust_root.check_domain(self._backup.header.trust_root, self._kube)
        await self._backends.redis.ping()
        await self._backends.store.paths("nodes")
        await asyncio.to_thread(migrate, self._backends.trail.engine)

    async def write(self) -> None:
        """While the operator is paused."""
        self.notes += await trust_root.restore(self._backup.header.trust_root, self._kube)
        left_out = await self._namespaces()
        async for member in self._reader.members("objects"):
            saved = SavedObject.load(member.content.read())
            if saved.ref.namespace not in left_out:
                await self._object(saved)
        await self._data()
        await self._records()
        # Last, since until now a repeat must know which objects are its own.
        async for member in self._reader.members("objects"):
            await self._objects.finish(SavedObject.load(member.content.read()))
        for namespace in self._backup.namespaces:
            if namespace.present:
                await self._objects.finish(namespace.present)
        self.counts.update("secrets" if ref.kind == "Secret" else "objects" for ref in self._objects.created)
        await self._tell_trail()

    async def _tell_trail(self) -> None:
        user = await self._kube.user_name()
        # In the operator's pod, the API server knows only the operator, and not who has started the restore there.
        is_known = user and not user.startswith(f"system:serviceaccount:{SYSTEM_NAMESPACE}:")
        actor = Actor.user(user, is_vouched_for=True) if user and is_known else Actor()
        details = {"sha256": self._reader.digest, **self.counts, "refused": len(self.refusals)}
        backup = Ref("Backup", "", timestamp(self._backup.header.taken_at))
        event = Event.about(backup, "restore", "Restored", uuid.uuid4().hex, **actor.fields(details))
        await Spool(self._backends.store, self._backends.seal).put(event)

    async def _namespaces(self) -> set[str]:
        is_same_cluster = await self._backends.cluster_uid() == self._backup.header.cluster
        left_out = {saved.name for saved in self._backup.namespaces if not saved.present}
        for saved in self._backup.namespaces:
            if not await namespaces.restore(saved, is_same_cluster, self._objects, self._backends):
                left_out.add(saved.name)
                self.notes.append(
                    f"The namespace '{saved.name}' has been made again since the backup, so it gets nothing of the old "
                    f"one. If it is the same team's, run `omc memory inherit -n {saved.name}` and restore again."
                )
        return left_out

    async def _object(self, saved: SavedObject) -> None:
        is_run = saved.ref.kind == "SwarmRun"
        is_unfinished = is_run and saved.run_id not in self._backup.finished_runs
        if is_unfinished and "trial" in saved.manifest["spec"]:
            return  # its Mutation starts it anew, and would take a failure for its score
        present = await self._objects.restore(saved)
        is_created = saved.ref in self._objects.created
        if saved.ref.kind == "Mutation" and is_created:
            self._patches[saved.uid] = _patch_of(saved.manifest)
        if not (is_run and present and (is_created or present["metadata"]["uid"] == saved.uid)):
            return
        run_id = self._run_ids[saved.run_id] = SavedObject(manifest=present).run_id
        if is_unfinished and is_created:
            result = runs.interrupted(saved, self._backup.header.taken_at)
            await RunFiles(self._backends.store, run_id).put_result(result)
            self.notes.append(f"{saved.ref} had not ended, and has failed with the reason Interrupted.")

    async def _data(self) -> None:
        files = store_files.FileRestore(self._backends, self._run_ids)
        async for member in self._reader.members("results", "spool", "ledger", "audit", "store"):
            if member.section == "ledger":
                await import_ledger(
                    self._backends.redis, filter(self._is_needed, map(LedgerEntry.load, member.content))
                )
            elif member.section == "audit":
                page = copying.Page.load(member.content.read())
                self._moved_entries += await asyncio.to_thread(copying.take_in, self._backends.trail, page)
            else:
                await files.add(member)
        await files.flush()
        self.counts["files"] = files.written
        if self._moved_entries:
            self.notes.append(
                f"The audit trail had entries of its own, so {count(self._moved_entries, 'event')} of the backup "
                "came after those, with new numbers and hashes."
            )

    def _is_needed(self, entry: LedgerEntry) -> bool:
        """Nothing would ever remove the account of a run that has got another id. Its result has its cost."""
        found = _OF_A_RUN.fullmatch(entry.name)
        return found is None or self._run_ids.get(found[1]) == found[1]

    async def _records(self) -> None:
        merge = records.Merge(self._objects.new_uids, self._objects.created, self._patches, self.notes)
        async for member in self._reader.members("records"):
            await self._record(SavedObject.load(member.content.read()), merge)

    async def _record(self, saved: SavedObject, merge: records.Merge) -> None:
        kind = records.class_of(saved.ref)
        record = readable(saved.manifest, kind)
        stored = await self._kube.get(saved.ref)
        present = readable(stored, kind)
        if isinstance(record, Anchor) and not await self._is_anchor_of_this_trail(record):
            return
        if record and kind is not StateRecord:
            wanted = merge.of(record, present)
            data = None if wanted == present else wanted.config_map_data()
        else:
            data = None if present else saved.manifest["data"]
        if data:
            manifest = (stored or new_object(saved.ref)) | {"data": data}
            await (self._kube.replace(manifest) if stored else self._kube.create(manifest))
            self.counts["records"] += 1

    async def _is_anchor_of_this_trail(self, anchor: Anchor) -> bool:
        """Not if the entries have been moved. Also if it did not hold before, which a restore must not hide."""
        return bool(self._backup.header.warnings) or await asyncio.to_thread(self._backends.trail.holds, anchor)


def _patch_of(manifest: Json) -> str:
    try:
        return patch_digest(Mutation.parse(manifest))
    except ValueError:
        return ""
