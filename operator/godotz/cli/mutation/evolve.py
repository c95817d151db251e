"""`omc mutation evolve`. Each try is a trial and each reflection a run, so the gateway holds the budget."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, cast

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.values import Json, dollars
from godotz.cli.mutation import actions
from godotz.cli.output import complain
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.errors import StalledError, count, suggest
from godotz.evolution.search import ARCHIVE_VERSION, Archive, Halt, Prompts, Tried, search
from godotz.evolution.trial_plan import RETRIES, WORTH_A_RETRY
from godotz.swarm.spec.evaluation import subject_of
from godotz.teams.stores import files_of

T = TypeVar("T")

_WRITER = "You improve the instructions of language models. Do as the task says."


@dataclass(frozen=True)
class Wish:
    swarm: Ref
    usd: float
    runs: int
    agents: list[str]
    model: str
    archive: Path


class _Lab:
    """gepa calls it from a thread of its own."""

    def __init__(self, kube: Kube, swarm: Swarm, wish: Wish, seed: Prompts) -> None:
        self._kube = kube
        self._swarm = swarm
        self._wish = wish
        self._seed = seed
        self._loop = asyncio.get_running_loop()
        self.spent = 0.0

    def patch_for(self, prompts: Prompts) -> Json:
        return {"agents": [{"id": id_, "prompt": text} for id_, text in prompts.items() if text != self._seed[id_]]}

    def try_out(self, prompts: Prompts, cases: list[int]) -> list[Tried]:
        assert self._swarm.spec.evaluation
        tried = list[Tried]()
        size = 2 * self._swarm.spec.evaluation.max_concurrency
        for wave in (cases[start : start + size] for start in range(0, len(cases), size)):
            usd = self._left / len(wave)
            tried += self._finish([self._trial(prompts, case, usd) for case in wave])
        complain(f"{sum(each.score for each in tried):g} of {len(tried)}, and {dollars(self.spent)} spent.")
        return tried

    def reflect(self, task: Any) -> str:
        def spec_for(usd: float) -> Json:
            inline: Json = {"virtualKey": self._swarm.spec.virtual_key, "budget": {"usd": usd}}
            inline |= {"agents": [{"id": "writer", "model": self._wish.model, "prompt": _WRITER}]}
            return {"swarm": f"{self._swarm.name}-evolve", "inline": inline, "input": {"task": task}}

        return self._finish([self._run(spec_for, self._left, "writer")])[0][1]

    @property
    def _left(self) -> float:
        return max(self._wish.usd - self.spent, 0)

    def _finish(self, works: list[Coroutine[Any, Any, T]]) -> list[T]:
        async def together() -> list[T | BaseException]:
            return await asyncio.gather(*works, return_exceptions=True)

        try:
            endings = asyncio.run_coroutine_threadsafe(together(), self._loop).result()
        except (CancelledError, RuntimeError) as error:  # the command is being interrupted
            raise Halt from error
        if failure := next((each for each in endings if isinstance(each, BaseException)), None):
            raise Halt from failure
        return cast(list[T], endings)

    async def _trial(self, prompts: Prompts, case: int, usd: float) -> Tried:
        patch = self.patch_for(prompts)
        change = {"target": {"kind": "Swarm", "name": self._swarm.name}, "patch": patch}
        trial: Json = {"case": case} | ({"change": change} if patch["agents"] else {})
        subject = subject_of(self._swarm.spec)

        def spec_for(usd: float) -> Json:
            return {"swarm": self._swarm.name, "trial": trial | {"usd": usd}}

        try:
            run, output = await self._run(spec_for, usd, subject)
        except StalledError as error:
            if error.reason != "InvalidPatch":
                raise
            return Tried(0, error.message)
        return Tried(run.status.score or 0, output or _why_no_output(run, subject))

    async def _run(self, spec_for: Callable[[float], Json], usd: float, agent: str) -> tuple[SwarmRun, str]:
        """With the agent's output. After a provider's failure it runs again, on what is left of `usd`."""
        for retries_left in reversed(range(RETRIES + 1)):
            run = await runs.to_its_end(self._kube, self._swarm.namespace, spec_for(usd))
            self.spent += run.status.cost_usd or 0
            usd = max(usd - (run.status.cost_usd or 0), 0)
            async with files_of(run, self._kube) as files:
                texts = [await files.text(next(iter(each.outputs.values()))) for each in await files.finished(agent)]
            await self._kube.delete(run.ref)
            ending = run.status.condition("Succeeded")
            if run.status.score is not None or not ending or ending.status == "True":
                break
            if not (retries_left and ending.reason in WORTH_A_RETRY):
                raise StalledError(ending.reason, f"A run of the search failed. {ending.message}")
        return run, "\n".join(texts)


def _why_no_output(run: SwarmRun, subject: str) -> str:
    """For the model that writes the prompts: the scored agent may have been skipped, or have failed."""
    own = [agent.message for agent in run.status.agents or () if agent.id == subject and agent.message]
    return own[0] if own and run.status.phase == "Succeeded" else run.status.summary


async def search_and_propose(kube: Kube, wish: Wish, wait: bool) -> bool:
    """Whether it has proposed something, and with `wait` whether that has passed."""
    raw = await kube.get(wish.swarm)
    if raw is None:
        raise StalledError("NotFound", f"There is no {wish.swarm}. Apply it.")
    seed = _seed(Swarm.parse(raw), wish.agents)
    swarm = Swarm.parse(raw)
    archive = Archive()
    if not (swarm.spec.evaluation and not all(case.held_out for case in swarm.spec.evaluation.cases)):
        raise StalledError("NoEvaluation", f"{swarm.ref} has no evaluation case that is not held out. Add some.")
    lab = _Lab(kube, swarm, wish, seed)
    try:
        await asyncio.to_thread(search, seed, swarm.spec.evaluation.cases, lab.try_out, lab.reflect, wish.runs, archive)
    except Halt as halt:
        cause = halt.__cause__
        if not (isinstance(cause, StalledError) and cause.reason == "BudgetExceeded"):
            raise cause or halt from None
        complain("The budget is spent.")
    finally:
        _keep(archive, lab.spent, wish)
    winner = archive.winner
    if winner is None:
        complain("No candidate has beaten the present prompts, so nothing is proposed.")
        return False
    rationale = f"The best of {count(len(archive.candidates), 'candidate')}: {winner['score']:.2f} on the open cases"
    spec: Json = {"target": {"kind": "Swarm", "name": swarm.name}, "patch": lab.patch_for(winner["prompts"])}
    spec["rationale"] = f"{rationale}, against {archive.candidates[0]['score']:.2f}."
    return await actions.propose(kube, swarm.namespace, None, spec, wait)


def _seed(swarm: Swarm, wanted: list[str]) -> Prompts:
    """The prompts in force."""
    prompts = {agent.id: agent.prompt for agent in swarm.spec.agents if agent.prompt}
    promoted = {each.field: each.after for each in swarm.status.promoted or () if each.after}
    if unknown := next((id_ for id_ in wanted if id_ not in prompts), None if prompts else "any agent"):
        raise StalledError(
            "NotFound", f"{swarm.ref} has no prompt in its spec for {unknown}; {suggest(unknown, prompts, 'add one.')}"
        )
    return {
        id_: promoted.get(f"agents.{id_}.prompt", text) for id_, text in prompts.items() if id_ in (wanted or prompts)
    }


def _keep(archive: Archive, spent: float, wish: Wish) -> None:
    wish.archive.mkdir(parents=True, exist_ok=True)
    path = wish.archive / f"{wish.swarm.name}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.json"
    kept = {
        "version": ARCHIVE_VERSION,
        "swarm": wish.swarm.name,
        "costUSD": round(spent, 9),
        "candidates": archive.candidates,
    }
    path.write_text(json.dumps(kept, indent=2) + "\n")
    complain(f"The candidates are in {path}.")
