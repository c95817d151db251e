"""The exposed Swarms of one namespace and their runs, with one caller's rights. Every protocol acts through this."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from math import inf
from typing import Annotated

from anyio import CancelScope
from fastapi import Depends, Request

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.swarmrun import Decision
from godotz.api.values import SUBDOMAIN, Json, short_hash
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.runs import answers, commands, starting
from godotz.swarm.run.run_files import RunFiles
from godotz.web.addresses import public_url
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.live.access import CallersRuns
from godotz.web.live.runs import LiveRuns
from godotz.web.protocols import outputs
from godotz.web.protocols.state import RunState

# Below the 30 or 60 s after which clients and proxies give up.
WAIT_SECONDS = 25
LONGEST_WAIT_SECONDS = 3600
_REPEAT_SECONDS = 10
# An ended run stays at least this long, so that its caller can fetch the result.
_FETCH_SECONDS = 300


@dataclass(frozen=True)
class Exposed:
    caller: Caller
    live: LiveRuns
    namespace: str
    url: str = ""
    """Of the server, if there is one."""

    async def swarms(self) -> list[Swarm]:
        """Without broken ones, since a client refuses all tools for one bad schema."""
        listed = [raw for raw in await self.caller.kube.list("Swarm", self.namespace) if raw["spec"].get("expose")]
        return [Swarm.parse(raw) for raw in listed if await asyncio.to_thread(starting.checkable_spec, raw)]

    async def swarm(self, name: str) -> Swarm:
        ref = Ref("Swarm", self.namespace, name)
        raw = await self.caller.kube.get(ref) if re.fullmatch(SUBDOMAIN, name) else None
        if raw is None or not raw["spec"].get("expose"):
            message = f"The namespace '{self.namespace}' has no Swarm '{name}' with expose: true."
            raise StalledError("NotFound", message)
        if await asyncio.to_thread(starting.checkable_spec, raw) is None:
            raise StalledError("InvalidSpec", f"{ref} is not valid. `kubectl describe swarm` says why.")
        return Swarm.parse(raw)

    def label_for(self, *values: object) -> str:
        """One that no other user's request leads to."""
        return short_hash(json.dumps([self.caller.name, *values], sort_keys=True), 32)

    async def labelled(self, label: str, value: str) -> list[SwarmRun]:
        """From the API server, since the other replica may have started one a moment ago."""
        return await commands.selected(self.caller.kube, self.namespace, f"{label}={value}")

    async def start(
        self,
        swarm: Swarm,
        run_input: Json,
        request: object,
        labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None,
    ) -> str:
        """The run's name. The same request with the same input gives the same run."""
        key = self.label_for(request, run_input)
        lifetime = swarm.spec.ttl_seconds_after_finished
        ttl = _FETCH_SECONDS if lifetime is not None and lifetime < _FETCH_SECONDS else None
        started = await starting.start(
            self.caller.kube, swarm.ref, run_input, key=key, ttl=ttl, labels=labels, annotations=annotations
        )
        return started.run.name

    async def state(self, name: str, swarm: Swarm | None = None) -> RunState:
        """Only of a run of that Swarm, or else of any that is exposed."""
        missing = StalledError("NotFound", f"No exposed Swarm here has a run '{name}'.")
        if not re.fullmatch(SUBDOMAIN, name):
            raise missing
        state = RunState.of(*await self.live.state(self.namespace, name, fresh=True))
        if state.run.spec.swarm != (swarm or await self.swarm(state.run.spec.swarm)).name:
            raise missing
        return state

    async def states_of(self, swarm: Swarm) -> list[RunState]:
        listed = await self.caller.kube.list("SwarmRun", self.namespace)
        runs = [commands.whole_run(raw) for raw in listed if raw["spec"]["swarm"] == swarm.name]
        return [RunState(run, []) if run.is_finished else await self.state(run.name, swarm) for run in runs]

    async def follow(self, name: str, seconds: float = inf) -> AsyncGenerator[RunState]:
        """Until it ends or the time is up. A state that lasts is given again, as a sign of life."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        async with aclosing(self.live.follow(self.namespace, name)) as states:
            state = RunState.of(*await anext(states))
            yield state
            while not state.run.is_finished:
                change = asyncio.ensure_future(anext(states))
                try:
                    while not (await asyncio.wait([change], timeout=min(_REPEAT_SECONDS, deadline - clock())))[0]:
                        if clock() >= deadline:
                            return
                        yield state
                finally:
                    change.cancel()
                    with CancelScope(shield=True):  # `states` cannot be closed while that task is in it
                        await asyncio.wait([change])
                state = RunState.of(*change.result())
                yield state

    async def wait(self, name: str, seconds: float = WAIT_SECONDS) -> RunState:
        async with aclosing(self.follow(name, seconds)) as states:
            async for state in states:
                if state.is_at_rest:
                    break
        return state

    async def answer(self, state: RunState, decisions: dict[str, Decision]) -> None:
        """In the caller's name. An answer that they have given already is no error."""
        waiting = {each.approval.id: each for each in state.pending}
        for id_, decision in decisions.items():
            if id_ in waiting:
                answers.check_form(waiting[id_], decision, is_signed=False)
            else:
                await self._check_repeated(state.run, id_, decision)
        for id_ in (each for each in decisions if each in waiting):
            await answers.answer(self.caller.kube, waiting[id_], decisions[id_])

    async def cancel(self, run: SwarmRun) -> None:
        if not run.is_finished:
            await commands.cancel(self.caller.kube, run)

    async def stop(self, state: RunState) -> RunState:
        await self.cancel(state.run)
        return await self.wait(state.run.name)

    def files(self, state: RunState) -> AbstractAsyncContextManager[RunFiles]:
        return self.caller.data.files(state.run)

    async def results(self, state: RunState, most_bytes: int) -> outputs.Results:
        url = f"{self.url}/api/v1/namespaces/{self.namespace}/runs/{state.run.name}/outputs"
        try:
            async with self.files(state) as files:
                return await outputs.results(state.run, files, most_bytes, url)
        except GodotzError as error:
            if state.phase != "Succeeded":  # the cause matters more than what it has left
                return outputs.Results([], [], 0, url)
            message = f"{state.headline} Its outputs cannot be read. {error.message}"
            raise UnavailableError(error.reason, message) from None

    async def decisions(self, run: SwarmRun) -> dict[str, Decision]:
        """With those of its child runs."""
        family = [run, *await self.live.below(run, fresh=True)]
        return {id_: decision for each in family for id_, decision in each.spec.decisions.items()}

    async def _check_repeated(self, run: SwarmRun, id_: str, decision: Decision) -> None:
        earlier = (await self.decisions(run)).get(id_)
        if earlier is None:
            raise StalledError("NotWaiting", f"No question with the id '{id_}' waits in the run {run.name}.")
        if (earlier.approve, earlier.answer, earlier.by) != (decision.approve, decision.answer, self.caller.name):
            verdict = answers.verb_of(earlier).lower()
            raise StalledError("AlreadyAnswered", f"'{id_}' has been {verdict} by {earlier.by or 'somebody else'}.")


async def _current(request: Request, caller: CurrentCaller, live: CallersRuns, namespace: str) -> Exposed:
    return Exposed(caller, live, namespace, public_url(request))


CurrentExposed = Annotated[Exposed, Depends(_current)]
