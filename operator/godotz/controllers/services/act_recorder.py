"""Tells the audit trail of suspensions, pauses and changes to the trust root, also of those made while it was down."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.audit import marks
from godotz.audit.actors import Actor
from godotz.audit.acts import Act, Audited, acts_since, event_of
from godotz.audit.marks import Mark
from godotz.audit.settings import Settings, is_lasting, settings_of
from godotz.audit.spool import Spool
from godotz.controllers.runtime.background import persist
from godotz.controllers.runtime.cache import Entry
from godotz.controllers.runtime.loop import Loop
from godotz.errors import StalledError

log = logging.getLogger(__name__)


class ActRecorder:
    """Beside the controllers, so that no suspension waits for the trail, and an object that is stalled counts too."""

    def __init__(self, loop: Loop) -> None:
        self._cache = loop.cache
        self._context = loop.context_of(None)
        self._last: dict[Ref, object] = {}
        self._versions: deque[tuple[Ref, Entry | None, bool]] = deque()
        self._has_news = asyncio.Event()
        self._cache.on_each_version = self._note
        for ref in (ref for kind in (*KINDS, "ConfigMap") for ref in self._cache.refs(kind)):
            self._note(ref, self._cache.entry(ref), is_at_start=True)
            if ref.namespace == SYSTEM_NAMESPACE and ref.name.startswith(f"{Audited.name_prefix}-"):
                self._note_record(ref)

    async def record(self) -> None:
        await persist("audit-acts", self._record_all)

    def _note_record(self, location: Ref) -> None:
        """Its object may have lost its settings meanwhile, or be gone."""
        try:
            known = Audited.read(self._context.objects.raw(location))
        except StalledError as error:
            log.error("%s cannot be read: %s", location, error)
            return
        if known:
            self._last.setdefault(known.about, "recorded")
            self._note(known.about, self._cache.entry(known.about), is_at_start=True)

    def _note(self, ref: Ref, entry: Entry | None, is_at_start: bool = False) -> None:
        if ref.kind not in KINDS and ref[:2] != ("ConfigMap", SYSTEM_NAMESPACE):
            return
        state = (_lasting(entry), list(_marks(entry)))
        seen = (entry.raw["metadata"]["uid"], state) if entry and any(state) else None
        if seen != self._last.get(ref) or (entry is None and self._cache.entry(Audited.location(ref))):
            self._versions.append((ref, entry, is_at_start))
            self._has_news.set()
        self._last.pop(ref, None)
        if seen:
            self._last[ref] = seen

    async def _record_all(self, succeeded: Callable[[], None]) -> None:
        await self._has_news.wait()
        while self._versions:
            await self._record(*self._versions[0])
            self._versions.popleft()
            succeeded()
        self._has_news.clear()

    async def _record(self, ref: Ref, entry: Entry | None, is_at_start: bool) -> None:
        """The entries are safe in the spool before the record says so, and have the same ids if this is repeated."""
        objects = self._context.objects
        if entry is None and ref.kind in KINDS:  # deleting what is suspended resumes nothing
            await objects.delete_state(Audited, ref)
            return
        uid = entry.raw["metadata"]["uid"] if entry else ""
        stored = self._stored(ref)
        known = stored if stored and (stored.uid == uid or ref.kind not in KINDS) else Audited(about=ref, uid=uid)
        present = _marks(entry)
        acts = acts_since(known.settings, {it: present[it] for it in present if it not in known.marks}, _lasting(entry))
        is_vouched_for = any(act.mark for act in acts) and await marks.is_vouched_for(self._context.kube, ref)
        details = {"foundAtStart": True} if is_at_start else {}
        for number, act in enumerate(acts, known.acts):
            actor = await self._actor(entry, act, is_vouched_for)
            event = event_of(ref, uid, number, act, actor, details)
            await Spool(self._context.store, self._context.seal).put(event)
            self._context.audit.record(event)
        if acts:
            now = Audited(
                about=ref, uid=uid, settings=_lasting(entry), marks=list(present), acts=known.acts + len(acts)
            )
            await objects.put_state(now)

    def _stored(self, ref: Ref) -> Audited | None:
        try:
            return self._context.objects.state(Audited, ref)
        except StalledError:
            return None  # one damaged record must not hold up the acts on all other objects

    async def _actor(self, entry: Entry | None, act: Act, is_vouched_for: bool) -> Actor:
        if entry is None:
            return Actor()
        if act.mark:
            return Actor.user(entry.writers[act.mark], is_vouched_for)
        own = await self._cache.own_writes.last(entry.raw, act.setting)
        return own[1] if own and own[0] == entry.raw["metadata"].get("generation") else Actor()


def _lasting(entry: Entry | None) -> Settings:
    return {name: value for name, value in settings_of(entry.raw if entry else None).items() if is_lasting(name)}


def _marks(entry: Entry | None) -> dict[str, Mark]:
    """Without copies, and without those that a controller records."""
    found = marks.marks_on(entry.raw) if entry and entry.writers else {}
    writers = entry.writers if entry else {}
    return {name: mark for name, mark in found.items() if name in writers and any(map(is_lasting, mark.changes))}
