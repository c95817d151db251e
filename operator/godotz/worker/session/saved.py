"""Saves a session's workspace and home folder as it works, and gives them to whoever resumes it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from godotz.common.parallel import in_parallel
from godotz.common.spool import Spool
from godotz.errors import StalledError
from godotz.sandbox.disk import HOME, WORKSPACE, Disk
from godotz.sandbox.layers import Flattened, Layers
from godotz.swarm.payloads import Turn
from godotz.swarm.run.session_files import SessionFiles, SessionState

log = logging.getLogger(__name__)

_CACHES = (f"{HOME}/.cache", f"{HOME}/.npm")
# A harness writes its own log a moment after the fact.
_SETTLING_SECONDS = 0.3
_LAYERS_AT_ONCE = 16


async def state_to_start_from(turn: Turn, files: SessionFiles) -> tuple[SessionState, bool]:
    """With whether this very task has begun. If not, its session may be that of an earlier round or run."""
    task = turn.task
    state = await files.state(task)
    if state and set(state.patches) == set(turn.patches):
        return state, True
    fresh = SessionState(task=task, patches=turn.patches)
    is_sent_back = (turn.feedback or task.attempt) and not task.retry
    earlier = [each.task for each in await files.earlier(task) if each.task.since == task.since] if is_sent_back else []
    last = await files.state(earlier[-1]) if earlier else None
    if last and earlier[-1].is_escalated == task.is_escalated:  # a harness's own record is tied to its model
        return fresh.model_copy(update={"session_id": last.session_id, "home": last.home, "told": last.told}), False
    if task.item is None and not task.is_repeat and (last := await files.continued(task.agent)):
        return fresh.model_copy(update={"session_id": last.session_id, "home": last.home}), False
    return fresh, False


async def snapshot_of(layers: list[str], files: SessionFiles) -> Spool | None:
    if not layers:
        return None
    flattened = Flattened()
    for start in range(0, len(layers), _LAYERS_AT_ONCE):
        batch = await in_parallel([files.spooled(digest) for digest in layers[start : start + _LAYERS_AT_ONCE]])
        await asyncio.to_thread(flattened.add, *batch)
    return await asyncio.to_thread(flattened.snapshot)


class SessionSaver:
    def __init__(self, state: SessionState, files: SessionFiles, on_edits: Callable[[dict[str, bytes]], None]) -> None:
        self.state = state
        """With changes that the next save will store."""
        self.unsaved: set[str] = set()
        """The folders that could not be read for the last save."""
        self._files = files
        self._on_edits = on_edits
        self._layers: dict[str, Layers] = {}
        self._stored: dict[str, list[str]] = {}
        self._last: SessionState | None = None
        self._save_shared: Callable[[], Awaitable[object]] | None = None
        self._lock = asyncio.Lock()
        self._is_due = asyncio.Event()
        self._is_closed = False
        self._failure: Exception | None = None

    def watch(self, home: Disk, workspace: Disk, save_shared: Callable[[], Awaitable[object]] | None) -> None:
        """The run's shared workspace has a way of its own to be saved."""
        self._layers = {HOME: Layers(home, HOME, _CACHES), WORKSPACE: Layers(workspace, WORKSPACE)}
        self._stored = {HOME: [], WORKSPACE: []}
        self._save_shared = save_shared

    def note(self, **changes: Any) -> None:
        self.state = self.state.model_copy(update=changes)

    async def save(self) -> None:
        # A layer that was captured and not stored would be missing from all later saves.
        await asyncio.shield(self._save())

    def save_soon(self) -> None:
        self._is_due.set()

    async def settle(self) -> None:
        """Before the harness is stopped: gives it the time to write down its last turn, for a further round."""
        await asyncio.sleep(_SETTLING_SECONDS)

    async def keep_saving(self) -> None:
        while await self._is_due.wait():
            await asyncio.sleep(_SETTLING_SECONDS)
            self._is_due.clear()
            await self.save()

    async def close(self) -> None:
        """Before the disks go away."""
        async with self._lock:
            self._is_closed = True

    async def _save(self) -> None:
        async with self._lock:
            if self._failure:  # a layer may be lost, and whoever asked for that save may have gone
                raise self._failure
            if self._is_closed:
                return
            try:
                await self._store()
            except Exception as error:
                self._failure = error
                raise

    async def _store(self) -> None:
        # Both end before a failure is raised, since the disks then go away.
        for error in await asyncio.gather(*map(self._store_layer, self._layers), return_exceptions=True):
            if error:
                raise error
        if self.state != self._last:
            self._last = self.state
            await self._files.put_state(self.state)

    async def _store_layer(self, folder: str) -> None:
        layers = self._layers[folder]
        try:
            layer = await asyncio.to_thread(layers.capture)
        except StalledError as error:  # such as a file that a test has made unreadable for a moment
            log.info("%s: the %s of '%s' is not saved this time: %s", self._files.id, folder, self.state.task, error)
            self.unsaved.add(folder)
            return
        self.unsaved.discard(folder)
        if layer is None:
            return
        if folder == WORKSPACE:
            self._on_edits(layers.changed)
        if folder == WORKSPACE and self._save_shared:
            await self._save_shared()
        else:
            self._stored[folder].append(await self._files.put_spool(layer))
            self.note(**{folder: list(self._stored[folder])})
