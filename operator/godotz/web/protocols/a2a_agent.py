"""`/a2a/<namespace>/<name>`: an exposed Swarm as an A2A agent. A task's id is its run's name."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from godotz.api import Swarm
from godotz.api.names import CONTEXT_ID
from godotz.api.values import Json
from godotz.clients.kube import KubeApiError
from godotz.errors import GodotzError, UnavailableError
from godotz.web.addresses import public_url
from godotz.web.protocols import a2a_tasks
from godotz.web.protocols.exposed import WAIT_SECONDS, CurrentExposed, Exposed
from godotz.web.protocols.questions import wording
from godotz.web.protocols.state import RunState

_INLINE_BYTES = 1_000_000
_LONGEST_CONTEXT_ID = 1024
_PAGE_SIZE, _LARGEST_PAGE = 50, 100

router = APIRouter(include_in_schema=False)


@router.get("/a2a/{namespace}/{name}/.well-known/agent-card.json")
@router.get("/a2a/{namespace}/{name}")
async def card(request: Request, exposed: CurrentExposed, name: str) -> Response:
    url = f"{public_url(request)}/a2a/{exposed.namespace}/{name}"
    return JSONResponse(agent_card_to_dict(a2a_tasks.card(await exposed.swarm(name), url)))


@router.post("/a2a/{namespace}/{name}")
@router.post("/a2a/{namespace}/{name}/")
async def call(request: Request, exposed: CurrentExposed, name: str) -> Response:
    agent = _Agent(exposed, await exposed.swarm(name))
    response = await JsonRpcDispatcher(agent, enable_v0_3_compat=True).handle_requests(request)
    if agent.refusal:  # A2A reports missing rights in HTTP, and the dispatcher would answer 200
        raise agent.refusal
    return response


class _Agent(RequestHandler):
    def __init__(self, exposed: Exposed, swarm: Swarm) -> None:
        self._exposed = exposed
        self._swarm = swarm
        self.refusal: KubeApiError | None = None

    @validate_request_params
    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        with self._in_a2a_terms():
            run = await self._take(params.message)
            seconds = 0 if params.configuration.return_immediately else WAIT_SECONDS
            return await self._task(await self._exposed.wait(run, seconds))

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._in_a2a_terms():
            async with aclosing(self._events(await self._take(params.message), ends_at_question=True)) as events:
                async for event in events:
                    yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._in_a2a_terms():
            if (await self._state(params.id)).run.is_finished:
                raise errors.UnsupportedOperationError(f"The task {params.id} has ended. GetTask has its result.")
            async with aclosing(self._events(params.id, ends_at_question=False)) as events:
                async for event in events:
                    yield event

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with self._in_a2a_terms():
            return await self._task(await self._state(params.id))

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with self._in_a2a_terms():
            state = await self._exposed.stop(await self._state(params.id))
            if state.phase in ("Succeeded", "Failed"):
                raise errors.TaskNotCancelableError(state.headline)
            return await self._task(state)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        size = params.page_size if params.HasField("page_size") else _PAGE_SIZE
        if not 1 <= size <= _LARGEST_PAGE:
            raise errors.InvalidParamsError(f"pageSize must be from 1 to {_LARGEST_PAGE}.")
        since = params.status_timestamp_after.ToDatetime().isoformat(timespec="seconds")
        with self._in_a2a_terms():
            by_token = {
                f"{a2a_tasks.changed_at(state)} {state.run.name}": state
                for state in await self._exposed.states_of(self._swarm)
                if params.context_id in ("", a2a_tasks.context_of(state))
                if params.status in (types.TaskState.TASK_STATE_UNSPECIFIED, a2a_tasks.state_of(state))
                if a2a_tasks.changed_at(state) >= since
            }
            left = sorted(
                (each for each in by_token if not params.page_token or each < params.page_token), reverse=True
            )
            page = [by_token[token] for token in left[:size]]
            return types.ListTasksResponse(
                tasks=[
                    await self._task(each) if params.include_artifacts else a2a_tasks.task(each, []) for each in page
                ],
                next_page_token=left[size - 1] if len(left) > size else "",
                page_size=size,
                total_size=len(by_token),
            )

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError("Use SubscribeToTask, or give the Swarm a notify.")

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has no extended card.")

    async def _take(self, message: types.Message) -> str:
        """Starts a run, or answers one. Returns its name."""
        if not message.task_id:
            if len(message.context_id) > _LONGEST_CONTEXT_ID:
                raise errors.InvalidParamsError(f"contextId is longer than {_LONGEST_CONTEXT_ID} characters.")
            run_input = a2a_tasks.input_in(message, self._swarm)
            annotations = {CONTEXT_ID: message.context_id} if message.context_id else {}
            key = [message.context_id, message.message_id]
            return await self._exposed.start(self._swarm, run_input, key, annotations=annotations)
        state = await self._state(message.task_id)
        if message.context_id not in ("", a2a_tasks.context_of(state)):
            raise errors.InvalidParamsError(f"The task {message.task_id} has another contextId.")
        if answers := a2a_tasks.answers_in(message):
            await self._exposed.answer(state, answers)
        elif (question := a2a_tasks.only_question(state)) and (reply := a2a_tasks.reply_in(message)):
            if all(each.reason != reply.reason for each in (await self._exposed.decisions(state.run)).values()):
                await self._exposed.answer(state, {question: reply})
        elif not state.pending:
            raise errors.UnsupportedOperationError(f"{state.headline} To start another, leave out taskId.")
        return message.task_id

    async def _state(self, task_id: str) -> RunState:
        return await self._exposed.state(task_id, self._swarm)

    async def _task(self, state: RunState) -> types.Task:
        task = a2a_tasks.task(state, [await wording(each, self._exposed.caller.data) for each in state.pending])
        if state.run.is_finished:
            task.artifacts.extend(a2a_tasks.artifacts(await self._exposed.results(state, _INLINE_BYTES)))
        return task

    async def _events(self, run: str, *, ends_at_question: bool) -> AsyncGenerator[Event]:
        last = None
        async with aclosing(self._exposed.follow(run)) as states:
            async for state in states:
                if last and state.as_json() == last.as_json():
                    continue
                task = await self._task(state)
                if last is None:
                    yield task
                else:
                    ids: Json = {"task_id": task.id, "context_id": task.context_id}
                    for artifact in task.artifacts:
                        yield types.TaskArtifactUpdateEvent(**ids, artifact=artifact, last_chunk=True)
                    yield types.TaskStatusUpdateEvent(**ids, status=task.status, metadata=task.metadata)
                if state.pending and ends_at_question:
                    return
                last = state

    @contextmanager
    def _in_a2a_terms(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            raise errors.InternalError(error.message) from None
        except GodotzError as error:
            if isinstance(error, KubeApiError) and error.status in (401, 403):
                self.refusal = error
            kind = errors.TaskNotFoundError if error.reason == "NotFound" else errors.InvalidParamsError
            raise kind(error.message) from None
