"""The runs that one caller may see. Pages, streams and waits read them only through this."""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection
from contextlib import ExitStack, nullcontext, suppress
from typing import NamedTuple

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.clients.kube import Kube
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.runs.answers import Waiting, waiting_in
from godotz.runs.commands import whole_run
from godotz.swarm.run.notes import CHILD_WAITS
from godotz.web.live.index import RunIndex
from godotz.web.live.listener import Changes, Listener
from godotz.web.live.watch import Watch
from godotz.web.live.watches import Watches, is_forbidden

POLL_SECONDS = 1
_OUTAGE_SECONDS = 60


class RunState(NamedTuple):
    run: SwarmRun
    waiting: list[Waiting]
    """What waits for a person in it, or else in the runs below it."""


class LiveRuns:
    """Cheap to make. What it returns is shared with the caller's other requests, and must not be changed."""

    def __init__(self, watches: Watches, caller: str, kube: Kube) -> None:
        """`caller` stands for the token, and `kube` must outlive the request."""
        self._watches = watches
        self._caller = caller
        self._kube = kube

    async def index(self, namespace: str = "", *, only_first_page: bool = False) -> RunIndex:
        """It may hold other namespaces too, so filter it. Without a namespace it needs rights across the cluster.

        With `only_first_page`, a first list of over 500 runs is not waited for; `changes` says when that is whole.
        """
        return (await self._watch(namespace, only_first_page=only_first_page)).index

    async def run(self, namespace: str, name: str, *, fresh: bool = False) -> SwarmRun:
        """It never waits for a list. `fresh` asks the API server, and so sees a write through another replica."""
        watch = self._watches.running(self._caller, namespace)
        if fresh or not (watch and watch.is_listed):
            return await self._fetched(namespace, name, watch)
        async with watch.first_read(namespace, name):
            return watch.run(namespace, name) or await self._fetched(namespace, name, watch)

    async def _fetched(self, namespace: str, name: str, watch: Watch | None) -> SwarmRun:
        ref = Ref("SwarmRun", namespace, name)
        raw = await self._kube.get(ref) if namespace and name else None
        if raw is None:
            raise StalledError("NotFound", f"There is no {ref}. It may have been deleted.")
        if watch:
            watch.keep(raw)
        return whole_run(raw)

    async def written(self, run: Ref) -> None:
        """Call it after a write, so that the caller's next read shows that."""
        if self._watches.running(self._caller, run.namespace):
            with suppress(GodotzError):  # the write has succeeded all the same
                await self.run(run.namespace, run.name, fresh=True)

    async def state(self, namespace: str, name: str, *, fresh: bool = False) -> RunState:
        run = await self.run(namespace, name, fresh=fresh)
        waiting = waiting_in(run)
        for child in await self.below(run, fresh=fresh, only_waiting=True) if _has_waiting_child(run) else ():
            waiting += waiting_in(child)
        return RunState(run, waiting)

    async def below(self, run: SwarmRun, *, fresh: bool = False, only_waiting: bool = False) -> list[SwarmRun]:
        """Its child runs that are under way, and theirs. None for a caller who may not list runs."""
        try:
            rows = (await self.index(run.namespace)).descendants(run.namespace, run.name)
        except GodotzError as error:
            if is_forbidden(error):
                return []
            raise
        found = []
        for row in (each for each in rows if not each.is_finished and (each.approvals or not only_waiting)):
            with suppress(StalledError):  # deleted meanwhile
                found.append(await self.run(row.namespace, row.name, fresh=fresh))
        return found

    async def follow(self, namespace: str, name: str) -> AsyncGenerator[RunState, None]:
        """Its state now, and after each change until it has ended. Close it, with `aclosing`.

        It raises if the run is deleted or the caller loses the right to read it. While there is no watch, it polls.
        """
        last = await self.state(namespace, name, fresh=True)
        yield last
        while not last.run.is_finished:
            state = await self._next_state(last)
            if state.run.metadata.uid != last.run.metadata.uid:
                raise StalledError("NotFound", f"{last.run.ref} was deleted, and another run has its name.")
            last = state
            yield state

    async def changes(self, namespaces: Collection[str] = ()) -> AsyncGenerator[Changes, None]:
        """Of all namespaces, unless some are given. It begins with a reset, and raises when a watch ends."""
        listener = Listener(frozenset(namespaces))
        with ExitStack() as stack:
            for namespace in namespaces or [""]:
                stack.enter_context((await self._watch(namespace, only_first_page=True)).listening(listener))
            listener.reset()
            while True:
                yield await listener.next()

    async def _watch(self, namespace: str, *, only_first_page: bool) -> Watch:
        was_cluster_wide = self._watches.is_cluster_wide(self._caller)
        watch = self._watches.started(self._caller, self._kube, namespace)
        try:
            await watch.listed(only_first_page=only_first_page)
        except GodotzError:
            if not (namespace and was_cluster_wide) or self._watches.is_cluster_wide(self._caller):
                raise
            return await self._watch(namespace, only_first_page=only_first_page)
        return watch

    async def _next_state(self, last: RunState) -> RunState:
        """It sits out a restart of the API server, as the run does."""
        namespace, name = last.run.namespace, last.run.name
        answered_at = time.monotonic()
        while True:
            watch = None
            with suppress(GodotzError):  # reading the run says whether that matters
                watch = self._watches.started(self._caller, self._kube, namespace)
            listener = Listener(frozenset([namespace]), "" if _has_waiting_child(last.run) else name)
            with watch.listening(listener) if watch else nullcontext():
                try:
                    if (state := await self.state(namespace, name)) != last:
                        return state
                except UnavailableError:
                    if time.monotonic() - answered_at > _OUTAGE_SECONDS:
                        raise
                    await asyncio.sleep(POLL_SECONDS)
                    continue
                await listener.wait(None if watch and watch.is_listed else POLL_SECONDS)
                answered_at = time.monotonic()


def _has_waiting_child(run: SwarmRun) -> bool:
    return not run.is_finished and CHILD_WAITS in run.status.summary
