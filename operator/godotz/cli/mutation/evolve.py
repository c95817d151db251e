"""`omc mutation evolve`. Each try is a trial and each reflection a run, so the gateway holds the budget."""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from godotz.api import Swarm
from godotz.api.base import Ref
from godotz.api.values import Json, dollars
from godotz.cli.evaluation.subject import BASELINE, Subject, Variant
from godotz.cli.evaluation.trials import Job, Trials, interruptible, trial_of
from godotz.cli.mutation import actions
from godotz.cli.output import complain
from godotz.clients.kube import Kube
from godotz.errors import StalledError, count, suggest
from godotz.evolution.answers import Outcome
from godotz.evolution.search import ARCHIVE_VERSION, Archive, Halt, Prompts, Tried, search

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
        self._subject = Subject(swarm, is_file=False)
        self._wish = wish
        self._seed = seed
        self._loop = asyncio.get_running_loop()
        self._under_way: asyncio.Task[Any] | None = None
        self._is_stopped = False
        self.trials = Trials(kube, swarm.namespace, wish.usd)

    def patch_for(self, prompts: Prompts) -> Json:
        return {"agents": [{"id": id_, "prompt": text} for id_, text in prompts.items() if text != self._seed[id_]]}

    def try_out(self, prompts: Prompts, cases: list[int]) -> list[Tried]:
        subject = self._subject
        patch = self.patch_for(prompts)
        variant = Variant("candidate", patch, {}) if patch["agents"] else BASELINE
        jobs = [trial_of(subject.trial(case, variant), subject.agent) for case in cases]
        size = 2 * subject.evaluation.max_concurrency
        ended = [each for start in range(0, len(jobs), size) for each in self._finish(jobs[start : start + size])]
        tried = [Tried(each.score or 0, each.output or each.message, each.check) for each in ended]
        complain(f"{sum(each.score for each in tried):g} of {len(tried)}, and {dollars(self.trials.spent)} spent.")
        return tried

    def reflect(self, task: Any) -> str:
        swarm = self._subject.swarm

        def spec_for(usd: float) -> Json:
            inline: Json = {"virtualKey": swarm.spec.virtual_key, "budget": {"usd": usd}}
            inline |= {"agents": [{"id": "writer", "model": self._wish.model, "prompt": _WRITER}]}
            return {"swarm": f"{swarm.name}-evolve", "inline": inline, "input": {"task": task}}

        return self._finish([Job(spec_for, "writer")])[0].output

    async def stop(self) -> None:
        """Returns once its runs have been deleted."""
        self._is_stopped = True
        if self._under_way:
            self._under_way.cancel()
            await asyncio.wait([self._under_way])

    def _finish(self, jobs: list[Job]) -> list[Outcome]:
        try:
            return asyncio.run_coroutine_threadsafe(self._together(jobs), self._loop).result()
        except Exception as error:
            raise Halt from error

    async def _together(self, jobs: list[Job]) -> list[Outcome]:
        if self._is_stopped:
            raise asyncio.CancelledError
        self._under_way = asyncio.current_task()
        ended = await self.trials.together(jobs)
        for each in ended:
            # A candidate that is not valid scores 0, and its writer is told why.
            if each.score is None and each.reason not in ("Succeeded", "InvalidPatch"):
                raise StalledError(each.reason, f"A run of the search failed. {each.message}")
        return ended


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
    cases = swarm.spec.evaluation.cases
    try:
        with interruptible():
            try:
                await asyncio.to_thread(search, seed, cases, lab.try_out, lab.reflect, wish.runs, archive)
            finally:
                await lab.stop()
    except Halt as halt:
        cause = halt.__cause__
        if not (isinstance(cause, StalledError) and cause.reason == "BudgetExceeded"):
            raise cause or halt from None
        complain("The budget is spent.")
    finally:
        _keep(archive, lab.trials.spent, wish)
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
