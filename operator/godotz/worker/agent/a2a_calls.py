"""A call of a remote A2A agent. Its message is sent at most once, and after a crash the same task is followed."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCError

from godotz.api.values import Json, short_hash
from godotz.common.extras import Extra
from godotz.errors import GodotzError, StalledError
from godotz.swarm.payloads import ToolUse
from godotz.swarm.run.grant import GrantedTool
from godotz.swarm.run.records import RemoteTask
from godotz.tools import a2a_texts
from godotz.tools.model import Answer, Refusal, Unanswered
from godotz.worker.run_context import Run

if TYPE_CHECKING:
    from godotz.tools.a2a_client import RemoteAgent

_FIRST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 2
_POLLS_UNANSWERED = 30
_CANCEL_SECONDS = 5
_UNKNOWN = "The call was interrupted, and the agent may or may not have begun the task. It was not sent again."
# They outlive a caller that is cancelled twice.
_calls: set["asyncio.Task[Answer]"] = set()


def record_name(request: ToolUse) -> str:
    return short_hash([request.turn.task.path, request.turn.number, request.index], 16)


class AgentCall:
    def __init__(self, tool: GrantedTool, arguments: Json, request: ToolUse, run: Run) -> None:
        task = request.turn.task
        self._tool = tool
        self._arguments = arguments
        self._run = run
        self._seconds = min(request.turn.seconds_left, tool.launch.permissions.limits.seconds)
        self._is_of_session = bool(run.grant.steps[task.agent].harness)
        # A resumed harness makes its call anew, so only the arguments tell that it is the same.
        of_session = short_hash([task.path, tool.launch.name, json.dumps(arguments, sort_keys=True)], 16)
        self._name = of_session if self._is_of_session else record_name(request)
        self._sending: asyncio.Task[Json] | None = None
        self._record = RemoteTask()

    async def answer(self, check: Callable[["RemoteAgent"], Awaitable[None]]) -> Answer:
        """`check` reads the card, and raises unless it is the approved one."""
        Extra.SERVE.require()
        call = asyncio.create_task(self._call(check))
        _calls.add(call)
        call.add_done_callback(_calls.discard)
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            call.cancel()
            await asyncio.wait([call])
            raise

    async def _call(self, check: Callable[["RemoteAgent"], Awaitable[None]]) -> Answer:
        from godotz.tools.a2a_client import reach

        async with reach(self._tool.launch) as agent:
            await check(agent)
            try:
                async with asyncio.timeout(self._seconds):
                    answer = await self._outcome(agent)
            except Refusal as refusal:
                answer = Answer(refusal.message, is_error=True)
            except TimeoutError:
                fate = "Its task was cancelled." if await self._cancel(agent) else "Its task may still be running."
                message = f"Tool '{self._tool.launch.name}' did not answer within {self._seconds:.0f} s. {fate}"
                raise StalledError("ToolFailed", message) from None
            except StalledError:
                await self._cancel(agent)
                raise
            except asyncio.CancelledError:
                await self._sent()
                if not await _will_be_resumed(self._run):
                    await self._cancel(agent)
                    await self._forget()
                raise
        await self._forget()
        return answer

    async def _outcome(self, agent: "RemoteAgent") -> Answer:
        files, seal = self._run.files, self._run.seal
        if earlier := await files.remote_task(self._name, seal):
            self._record = earlier
            return await self._follow(agent, {}) if earlier.id else Answer(_UNKNOWN, is_error=True)
        if task_id := self._arguments.get("taskId"):
            # The credential may serve other runs too, whose tasks are none of this one's business.
            asking = await files.remote_task(self._question_name(task_id), seal)
            if asking is None:
                return Answer("No task with that taskId has asked you anything. Leave it out.", is_error=True)
            if self._arguments.get("data"):  # that is how an exposed Swarm takes a person's approval
                return Answer("Answer a question in words, and leave data out.", is_error=True)
            self._record = asking
        await files.put_remote_task(self._name, RemoteTask(), seal)
        self._sending = asyncio.create_task(self._send(agent))
        response = await asyncio.shield(self._sending)
        if "task" not in response:
            return a2a_texts.answer_of_message(response.get("message", {}))
        return await self._follow(agent, response["task"])

    async def _send(self, agent: "RemoteAgent") -> Json:
        text, data = self._arguments["message"], self._arguments.get("data")
        parts = [*([{"text": text}] if text or not data else []), *([{"data": data}] if data else [])]
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts}
        response = await agent.send(message | {"taskId": self._record.id, "contextId": self._record.context_id})
        if task := response.get("task"):
            self._record = self._record.model_copy(update={"id": task["id"], "context_id": task.get("contextId", "")})
            await self._run.files.put_remote_task(self._name, self._record, self._run.seal)
        return response

    async def _follow(self, agent: "RemoteAgent", task: Json) -> Answer:
        pause = _FIRST_POLL_SECONDS
        unanswered = 0
        while not self._is_settled(task):
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
            try:
                task = await agent.task(self._record.id)
                unanswered = 0
            except Unanswered:
                unanswered += 1
                if unanswered >= _POLLS_UNANSWERED:
                    raise
        if task["status"]["state"] == a2a_texts.INPUT_REQUIRED:
            asking = self._record.model_copy(update={"question": _question_of(task)})
            await self._run.files.put_remote_task(self._question_name(asking.id), asking, self._run.seal)
        elif task["status"]["state"] == a2a_texts.AUTH_REQUIRED:
            await self._cancel(agent)
        return a2a_texts.answer_of_task(task | {"id": self._record.id})

    def _is_settled(self, task: Json) -> bool:
        """For a moment after an answer, a task may still show the question."""
        state = task.get("status", {}).get("state")
        if state == a2a_texts.INPUT_REQUIRED and self._record.question:
            return _question_of(task) != self._record.question
        return state in a2a_texts.SETTLED

    def _question_name(self, task_id: str) -> str:
        return short_hash([self._tool.launch.name, task_id], 16)

    async def _sent(self) -> None:
        """Gives a message that is under way the time to bring its task's id."""
        if self._sending:
            with suppress(GodotzError, TimeoutError):
                await asyncio.wait_for(self._sending, _CANCEL_SECONDS)
            self._sending = None

    async def _cancel(self, agent: "RemoteAgent") -> bool:
        await self._sent()
        with suppress(GodotzError, TimeoutError):
            if self._record.id:
                await asyncio.wait_for(agent.cancel(self._record.id), _CANCEL_SECONDS)
                return True
        return False

    async def _forget(self) -> None:
        """A harness may ask the same again, and means it."""
        if self._is_of_session:
            await self._run.files.remove_remote_task(self._name)


def _question_of(task: Json) -> str:
    """Empty if it could not be told from the next."""
    status = task["status"]
    return f"{status.get('timestamp', '')}{status.get('message', {}).get('messageId', '')}"


async def _will_be_resumed(run: Run) -> bool:
    """Whether the activity was cancelled only so that another worker, or a later attempt, takes it up."""
    details = activity.cancellation_details()
    if details is None:
        return activity.is_worker_shutdown() or await run.pause.holds()
    if details.cancel_requested:
        return False
    # Temporal knows the activity no more, either since it has given it to another worker or since the run has ended.
    with suppress(RPCError, TimeoutError):
        workflow = await asyncio.wait_for(
            activity.client().get_workflow_handle(run.files.id).describe(), _CANCEL_SECONDS
        )
        return workflow.status == WorkflowExecutionStatus.RUNNING
    return True
