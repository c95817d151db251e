"""What a worker does. Each activity may run twice, and finds what its first run left in the store."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import aiohttp
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from godotz.api.values import Json
from godotz.errors import Refusal, Unavailable
from godotz.swarm import prompts, protocol
from godotz.swarm.grant import Grant, Step
from godotz.swarm.model_client import ModelCall
from godotz.swarm.outputs import Unusable, to_output, work_items
from godotz.swarm.protocol import Outline, Start, Task, Turn, TurnResult
from godotz.swarm.store import Call, Finished, RunFiles, Store
from godotz.trust.seal import Seal

log = logging.getLogger(__name__)

_CORRECTIONS = 2


class Activities:
    def __init__(self, store: Store, seal: Seal, session: aiohttp.ClientSession, gateway_url: str) -> None:
        self._store = store
        self._seal = seal
        self._session = session
        self._gateway_url = gateway_url

    @activity.defn(name=protocol.READ_OUTLINE)
    async def read_outline(self, start: Start) -> Outline:
        async with self._granted("The run") as (grant, _):
            return grant.outline

    @activity.defn(name=protocol.CALL_MODEL)
    async def call_model(self, turn: Turn) -> TurnResult:
        async with self._granted(f"Agent '{turn.task}'") as (grant, files):
            step = grant.steps[turn.task.agent]
            call = await files.call(turn.task, turn.number) or await self._ask(turn, grant, files)
            if call.complaint:
                if turn.number >= _CORRECTIONS:
                    cut = " It ran into the route's maxOutputTokens; raise that." if call.was_cut else ""
                    raise Refusal(
                        "InvalidOutput", f"no usable {step.output} in {turn.number + 1} tries. {call.complaint}{cut}"
                    )
                return TurnResult(is_final=False, seconds=call.seconds)
            output = to_output(await files.text(call.reply), step.output, step.output_schema)
            await files.put_finished(Finished(task=turn.task, outputs={step.output: await files.put_file(output)}))
            items = work_items(output) if step.role == "orchestrator" else None
            return TurnResult(is_final=True, seconds=call.seconds, items=None if items is None else len(items))

    async def _ask(self, turn: Turn, grant: Grant, files: RunFiles) -> Call:
        step, started_at = grant.steps[turn.task.agent], datetime.now(UTC)
        earlier = [call for number in range(turn.number) if (call := await files.call(turn.task, number))]
        if earlier:
            added = prompts.correction(await files.text(earlier[-1].reply), earlier[-1].complaint or "")
        else:
            added = prompts.opening(step, grant.input, await _sections(step, turn.task, files))
        messages: list[Json] = [message for call in earlier for message in json.loads(await files.file(call.request))]

        model = ModelCall(self._session, self._gateway_url, grant.token)
        try:
            async with asyncio.timeout(turn.seconds_left):
                completion = await model.complete(step.alias, messages + added, f"{turn.task}/{turn.number}")
        except TimeoutError:
            advice = model.last_obstacle or "Raise its timeoutSeconds."
            raise Refusal("TimedOut", f"no reply within {step.node.timeout_seconds:g} s. {advice}") from None

        complaint = None
        try:
            to_output(completion.text, step.output, step.output_schema)
        except Unusable as error:
            complaint = str(error)
        call = Call(
            task=turn.task,
            turn=turn.number,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            request=await files.put_file(json.dumps(added)),
            reply=await files.put_file(completion.text),
            model=completion.model,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            cost_usd=completion.cost_usd,
            was_cut=completion.was_cut,
            complaint=complaint,
        )
        await files.put_call(call)
        return call

    @asynccontextmanager
    async def _granted(self, who: str) -> AsyncIterator[tuple[Grant, RunFiles]]:
        """Keeps the heartbeat going. A refusal fails the run, and a store that is down is waited for."""
        heartbeat = asyncio.create_task(_beat())
        try:
            files = self._store.run(activity.info().workflow_id or "")
            if (grant := await files.grant(self._seal)) is None:
                raise Refusal(
                    "NoGrant",
                    "there is no grant for this workflow. Runs start from a SwarmRun, and workers need the "
                    "operator's GODOTZ_STORE_URL.",
                )
            yield grant, files
        except Refusal as refusal:
            log.info("%s: %s failed: %s", activity.info().workflow_id, who, refusal)
            raise ApplicationError(
                f"{who} failed: {refusal}",
                type=refusal.reason,
                non_retryable=True,
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        except Unavailable:
            raise
        except Exception as error:
            message = (
                f"{who} failed: the worker met {type(error).__name__}. Its log has the details; please report them."
            )
            raise ApplicationError(message, type="InternalError", non_retryable=activity.info().attempt >= 3) from error
        finally:
            heartbeat.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(1)
        activity.heartbeat()


async def _sections(step: Step, task: Task, files: RunFiles) -> list[tuple[str, str]]:
    """An agent that works on one item sees that item, and not the list."""
    sections, item = [], []
    for agent, name in step.inputs:
        for finished in await files.finished(agent):
            text = await files.text(finished.outputs[name])
            if agent == task.source and task.item is not None:
                item = [("Your work item", prompts.as_text((work_items(text) or [])[task.item]))]
            else:
                sections.append((f"{name} from {finished.task}", text))
    return sections + item
