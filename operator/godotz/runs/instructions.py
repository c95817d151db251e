"""Gives a coding agent a further instruction, in a person's name."""

import secrets
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from godotz.api import SwarmRun
from godotz.api.swarmrun import MOST_INSTRUCTIONS, AgentProgress, GivenInstruction
from godotz.clients.kube import Kube
from godotz.errors import StalledError, suggest
from godotz.runs.answers import once_seen
from godotz.swarm.run.session_files import SessionFiles, instruction_id

OpenFiles = Callable[[SwarmRun], AbstractAsyncContextManager[SessionFiles]]


@dataclass(frozen=True)
class Recipient:
    run: SwarmRun
    agent: AgentProgress

    @property
    def has_finished(self) -> bool:
        return self.run.is_finished or self.agent.phase not in ("Pending", "Running")

    def within(self, run: SwarmRun) -> "Recipient":
        """The same agent in a later state of its run."""
        return Recipient(run, next(each for each in run.status.agents or () if each.id == self.agent.id))

    def __str__(self) -> str:
        return f"{self.agent.id} in {self.run.name}"


class Told(NamedTuple):
    id: str
    """Its key in spec.instructions."""
    is_accepted: bool
    """False if the operator has not looked at it yet."""
    message: str


async def tell(kube: Kube, recipient: Recipient, text: str, open_files: OpenFiles) -> Told:
    """Raises `StalledError` if the instruction will not reach the agent."""
    _check_room(recipient.run)
    key = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}-{secrets.token_hex(2)}"  # so that they sort by time
    given = GivenInstruction(agent=recipient.agent.id, text=text, by=await kube.user_name())
    written = await kube.merge(recipient.run.ref, {"spec": {"instructions": {key: given.as_written()}}})
    if key not in written["spec"].get("instructions", {}):
        raise StalledError("InvalidSpec", "The cluster's CRDs are older than this omc. Upgrade godotz there.")
    if seen := await once_seen(SwarmRun.parse(written), kube, lambda run: _has_dealt_with(run, key)):
        return Told(key, True, await _report(recipient.within(seen), key, open_files))
    message = f"The instruction is stored, and the operator has not taken it so far. {_see_logs(recipient)}"
    return Told(key, False, message)


def family_of(run: SwarmRun, children: list[SwarmRun]) -> list[SwarmRun]:
    """The run, and those of `children` that are below it."""
    family = [run]
    for parent in family:
        family += [each for each in children if each.spec.parent == parent.name and each not in family]
    return family


def recipient_in(run: SwarmRun, children: list[SwarmRun], agent: str | None) -> Recipient:
    """The agent of that name, or else the only one at work, in the run or in those of `children` that are below it."""
    if run.is_finished:
        raise StalledError("RunEnded", f"{run.name} has already ended: {run.status.phase}. Nothing was said.")
    if not run.status.agents:
        raise StalledError("NotStarted", f"{run.name} has not started. {run.status.summary}")
    family = family_of(run, children)
    coders = [Recipient(each, it) for each in family for it in each.status.agents or () if it.harness]
    if not coders:
        message = f"{run.name} has no agent with a harness, nor has a child run so far. No other takes instructions."
        raise StalledError("NotFound", message)
    named = [each for each in coders if agent in (None, each.agent.id)]
    if agent and not named:
        hint = suggest(agent, (each.agent.id for each in coders))
        raise StalledError("NotFound", f"{run.name} has no agent '{agent}' with a harness; {hint}")
    able = [each for each in named if not each.has_finished]
    if not able:
        last = named[-1]
        raise StalledError("AgentFinished", f"{last} has already finished: {last.agent.phase}. Nothing was said.")
    # The run's own agent could not be named in any other way.
    own = [each for each in able if agent and each.run is run]
    likely = own or [each for each in able if each.agent.phase == "Running"] or able
    if likely[1:]:
        choices = ", ".join(f"{each.run.name} --agent {each.agent.id}" for each in likely[:10])
        raise StalledError("Ambiguous", f"Several agents could be meant. Name one: {choices}")
    return likely[0]


def _check_room(run: SwarmRun) -> None:
    if run.status.signers:
        raise StalledError(
            "Unsigned",
            f"{run.ref} is signed, and an instruction would change its spec. Add it to spec.instructions in the "
            "run's manifest, and apply that after: omc sign FILE --key KEY",
        )
    if len(run.status.instructions or ()) >= MOST_INSTRUCTIONS:
        raise StalledError("LimitExceeded", f"{run.name} has had {MOST_INSTRUCTIONS} instructions, and takes no more.")


def _has_dealt_with(run: SwarmRun, key: str) -> bool:
    return run.is_finished or any(each.id == key for each in run.status.instructions or ())


async def _report(recipient: Recipient, key: str, open_files: OpenFiles) -> str:
    run = recipient.run
    if objection := next((each.objection for each in run.status.instructions or () if each.id == key), None):
        raise StalledError("NotCounted", f"The instruction does not count. {objection}")
    if not recipient.has_finished:
        when = "when it starts" if recipient.agent.phase == "Pending" else "before its next model call"
        return f"{recipient} gets the instruction {when}. {_see_logs(recipient)}"
    async with open_files(run) as files:
        told = {id_ for state in await files.states() if state.task.agent == recipient.agent.id for id_ in state.told}
    if instruction_id(run.id, key) not in told:
        raise StalledError("AgentFinished", f"{recipient} has finished before the instruction could reach it.")
    return f"{recipient} has had the instruction, and has finished. {_see_logs(recipient)}"


def _see_logs(recipient: Recipient) -> str:
    return f"See: omc swarm logs {recipient.run.name} -n {recipient.run.namespace} --follow"
