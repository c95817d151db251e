"""An agent's model calls. Each activity may run twice, and finds what its first run left in the store."""

import json
from dataclasses import replace

import aiohttp
from temporalio import activity

from godotz.errors import StalledError, count
from godotz.swarm import payloads
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Task, Turn, TurnResult
from godotz.swarm.prompting.outputs import InvalidReply, to_output
from godotz.swarm.run.grant import Step
from godotz.swarm.run.records import Call, Finished
from godotz.swarm.spec.graph import CHANGES
from godotz.worker.agent import approvals
from godotz.worker.agent.conversations import Conversation, Conversations
from godotz.worker.agent.model_request import ModelRequest
from godotz.worker.agent.outages import RetryLater, ask_or_retry_later
from godotz.worker.agent.replies import TRIES, finish_with, usable
from godotz.worker.inputs import given_to
from godotz.worker.run_context import Run, Runs


class ModelActivities:
    def __init__(self, runs: Runs, session: aiohttp.ClientSession) -> None:
        self._runs = runs
        self._session = session
        self._conversations = Conversations()

    @activity.defn(name=payloads.CALL_MODEL)
    async def call_model(self, turn: Turn) -> TurnResult:
        async with self._runs.current(turn.task) as run:
            try:
                return await self._take_turn(turn, run)
            except RetryLater as later:
                failure = later.failure
        raise failure  # `current` would take it for a bug

    async def _take_turn(self, turn: Turn, run: Run) -> TurnResult:
        step = run.grant.steps[turn.task.agent]
        if step.node.flow and step.node.flow.chooses and (verdict := await run.files.finished_task(turn.task)):
            return verdict.result  # it has judged this very work as one of several attempts
        if step.plan:
            return (await run.finish_with_files(turn.task, {step.outputs[0]: step.plan.encode()})).result
        if step.checks_schema_only:
            return (await _check_schema(turn.task, run)).result
        earlier = await self._conversations.before(turn, run.files)
        call = await run.files.call(turn.task, turn.number) or await self._ask(turn, earlier, run)
        if call.complaint and _escalates_at_once(call, step):
            raise StalledError("InvalidOutput", f"no usable {step.outputs[0]}. {call.complaint}")
        if call.complaint and earlier.complaints + 1 >= TRIES:
            cut = " It ran into the route's maxOutputTokens; raise that." if call.was_cut else ""
            raise StalledError("InvalidOutput", f"no usable {step.outputs[0]} in {TRIES} tries. {call.complaint}{cut}")
        if call.complaint or call.tool_calls:
            undecided = await approvals.undecided(call, run)
            uncaged = [index for index, each in enumerate(call.tool_calls) if not step.needs_sandbox_for(each.name)]
            seconds = call.seconds + call.seconds_waited
            return TurnResult(False, seconds, tool_calls=len(call.tool_calls), approvals=undecided, uncaged=uncaged)
        self._conversations.forget(turn.task, run.files)
        reply, model = await run.files.text(call.reply), ModelClient(self._session, *run.gateway(turn.task))
        task = replace(turn.task, is_escalated=call.task.is_escalated)  # a retry of the run may have taken it over
        return (await finish_with(reply, task, run, model, deployment=call.deployment)).result

    @activity.defn(name=payloads.REJECT)
    async def reject(self, review: Task) -> None:
        """Fails the run in the reviewer's words, which the workflow does not have."""
        async with self._runs.current() as run:
            found = await run.files.finished_task(review)
            assert found
            work = ", ".join(run.grant.steps[review.agent].judges)
            message = f"'{review}' still rejects the work of {work} after {count(review.round, 'revision')}"
            raise StalledError("Rejected", f"{message}: {(found.feedback or '')[-1000:]}")

    async def _ask(self, turn: Turn, earlier: Conversation, run: Run) -> Call:
        request = ModelRequest(turn, earlier, run, ModelClient(self._session, *run.gateway(turn.task)))
        call = await ask_or_retry_later(request, turn, run)
        try:
            if not call.tool_calls:
                usable(await run.files.text(call.reply), run.grant.steps[turn.task.agent])
        except InvalidReply as error:
            call = call.model_copy(update={"complaint": str(error)})
        await run.files.put_call(call)
        return call


def _escalates_at_once(call: Call, step: Step) -> bool:
    """If it has used tools, it is first asked for corrections, which may save that work."""
    is_attempt = call.task.candidate and not call.task.subject
    return bool(step.escalation and call.turn == 0 and not (call.task.is_escalated or is_attempt))


async def _check_schema(task: Task, run: Run) -> Finished:
    step = run.grant.steps[task.agent]
    faults = []
    for each in (await given_to(task, run)).inputs:
        try:
            if each.task.agent in step.judges and each.name != CHANGES:
                to_output(each.text, "work.json", step.output_schema)
        except InvalidReply as error:
            faults.append(f"{each.title}: {error}")
    review = {"score": 0 if faults else 1, "feedback": "\n".join(faults)}
    return await run.finish(task, {step.outputs[0]: json.dumps(review).encode()}, **review)
