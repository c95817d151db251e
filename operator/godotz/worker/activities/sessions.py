"""Runs a coding agent in the sandbox. The activity may run many times, and each time goes on from the last save."""

import asyncio
from dataclasses import replace
from weakref import WeakValueDictionary

import aiohttp
from temporalio import activity
from temporalio.exceptions import ApplicationError

from godotz.api.agent import CODE_GRAPH
from godotz.api.values import short_hash
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm import payloads
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Merge, Merged, SessionTurn, Task, ToolUse, Turn, TurnResult
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.run.records import ToolCall
from godotz.swarm.run.session_files import SessionFiles, SessionState, UnfinishedEdits
from godotz.tools.model import Answer
from godotz.worker.activities.tool_calls import ToolActivities
from godotz.worker.agent.questions import Questions
from godotz.worker.agent.sections import sections_for
from godotz.worker.agent.tool_sessions import Sessions
from godotz.worker.inputs import objections
from godotz.worker.run_context import Run, Runs
from godotz.worker.session import prompts
from godotz.worker.session.approvals import AwaitingApproval
from godotz.worker.session.saved import snapshot_of, state_to_start_from
from godotz.worker.session.session import FirstPrompt, Session
from godotz.worker.session.tool_calls import ShareSpent
from godotz.worker.workspace.workspace import Workspaces


class SessionActivities:
    def __init__(
        self,
        runs: Runs,
        http: aiohttp.ClientSession,
        runner: SandboxRunner,
        workspaces: Workspaces,
        tools: ToolActivities,
        tool_sessions: Sessions,
    ) -> None:
        self._runs = runs
        self._http = http
        self._runner = runner
        self._workspaces = workspaces
        self._tools = tools
        self._tool_sessions = tool_sessions
        self._attempts: WeakValueDictionary[tuple[str | None, Task], asyncio.Lock] = WeakValueDictionary()

    @activity.defn(name=payloads.RUN_SESSION)
    async def run_session(self, asked: SessionTurn) -> TurnResult:
        session = None
        # An attempt that Temporal has given up runs until its next heartbeat, and holds the task's workspace and Tools.
        only_attempt = self._attempts.setdefault((activity.info().workflow_id, asked.turn.task), asyncio.Lock())
        try:
            async with only_attempt, self._runs.current(asked.turn.task) as run:
                files = SessionFiles(run.store, run.files.id)
                state, has_begun = await state_to_start_from(asked.turn, files)
                if finished := await files.finished_task(asked.turn.task):
                    return replace(finished.result, tool_calls=state.tool_calls)
                if undecided := [each for each in state.asked if not await files.decision(each.id, run.seal)]:
                    return TurnResult(False, 0, tool_calls=state.tool_calls, approvals=undecided)
                model = ModelClient(self._http, *run.gateway(asked.turn.task))
                first, state = await _first_prompt(asked.turn, run, state, has_begun, model)
                session = self._session(asked, run, state, model)
                return await self._go_on(session, asked, run, first)
        except ApplicationError as error:
            if not (session and error.non_retryable):
                raise
            # With its tool calls, so that a run that goes on gets back the rest of the share.
            made = session.saver.state.tool_calls
            raise ApplicationError(
                error.message, made, type=error.type, non_retryable=True, category=error.category
            ) from error.__cause__

    @activity.defn(name=payloads.KEEP_EDITS)
    async def keep_edits(self, request: Merge) -> Merged:
        """Turns the last save of an unfinished session into a patch."""
        async with self._runs.current(request.task) as run:
            files = SessionFiles(run.store, run.files.id)
            task = request.task
            while await files.finished_task(task):  # its edits are merged, or it has made them again after a conflict
                task = replace(task, attempt=task.attempt + 1)
            state = await files.state(task)
            snapshot = await snapshot_of(state.workspace, files) if state else None
            if not (state and snapshot):
                return Merged(None, request.changes)
            merged = await self._workspaces.on_top_of(request.changes, snapshot, run)
            if merged.patch:
                await files.put_unfinished_edits(UnfinishedEdits(task=task, patch=merged.patch))
            return merged

    def _session(self, asked: SessionTurn, run: Run, state: SessionState, model: ModelClient) -> Session:
        async def carry_out(call: ToolCall) -> Answer:
            turn = replace(asked.turn, seconds_left=session.seconds_left())
            return (await self._tools.answer(call, ToolUse(turn, 0, ""), run)).answer

        session = Session(asked, run, state, model, carry_out)
        return session

    async def _go_on(self, session: Session, asked: SessionTurn, run: Run, first: FirstPrompt) -> TurnResult:
        turn = asked.turn
        step = run.grant.steps[turn.task.agent]
        saved = await snapshot_of(session.saver.state.workspace, SessionFiles(run.store, run.files.id))
        is_seen_by_tools = bool(step.tools) or CODE_GRAPH in step.built_in_tools
        async with self._workspaces.held(turn, run, saved, is_seen_by_tools) as task_workspace:
            try:
                finished = await session.run(self._runner, task_workspace, first)
            except AwaitingApproval as waiting:
                return TurnResult(False, 0, tool_calls=session.saver.state.tool_calls, approvals=waiting.approvals)
            except ShareSpent:
                return TurnResult(False, 0, tool_calls=asked.tool_calls)
            finally:
                await self._tool_sessions.close_those_of(run, turn.task)
        return replace(finished.result, tool_calls=session.saver.state.tool_calls)


async def _first_prompt(
    turn: Turn, run: Run, state: SessionState, has_begun: bool, model: ModelClient
) -> tuple[FirstPrompt, SessionState]:
    """With a state that still owes the session that prompt, since the harness may fail before it gets it."""
    step = run.grant.step_for(turn.task)
    sections, long_texts = prompts.within_reach(step, await sections_for(turn, run, model))
    opening = prompts.opening(step, sections)
    held_against = await objections(turn, run)
    feedback, long_feedback = prompts.within_reach(step, [Section(*each) for each in held_against], "feedback-")
    digest = short_hash(held_against, 16)
    if has_begun:
        verdicts = await _verdicts(state, run)
        resumed = prompts.RESUMED if state.unanswered is None or state.asked else state.unanswered
        news = [prompts.new_review(step, feedback)] if feedback and digest != state.objections else []
        if_loaded = "\n\n".join([resumed, *verdicts, *news])
        if_new = "\n\n".join([opening, prompts.RESTARTED, *verdicts])
        if verdicts or news:  # which a reply from before a pause knows nothing of
            state = state.model_copy(update={"kept_reply": None})
    elif state.session_id and not turn.task.is_repeat:
        if_loaded = prompts.follow_up(step, sections)
        if_new = opening
    else:
        # A reviewer's session goes on too, but what it reviews has changed.
        if_loaded = prompts.revision(step, sections if step.judges else feedback)
        if_new = opening
    changes = {"asked": [], "objections": digest, "unanswered": if_loaded}
    return FirstPrompt(if_loaded, if_new, long_texts | long_feedback), state.model_copy(update=changes)


async def _verdicts(state: SessionState, run: Run) -> list[str]:
    """Without an approval that was used just before a crash, since that call may have run."""
    files = SessionFiles(run.store, run.files.id)
    questions = await Questions(state.task, run).settled()
    verdicts = []
    for approval in state.asked:
        decision = await files.decision(approval.id, run.seal)
        if approval.id in questions:
            verdicts.append(prompts.answered(questions[approval.id]))
        elif decision and not (decision.approve and await files.is_used(approval.id)):
            verdicts.append(prompts.verdict((await files.asked_call(approval, run.seal)).call, decision))
    return verdicts
