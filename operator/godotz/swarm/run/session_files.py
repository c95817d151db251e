"""What a run stores about its coding agents' sessions, in the folder that `run_files` describes.

sessions/<task>.json        all that another worker needs to resume the session
continued/<agent>.json      the session of an earlier run on the same pull request
unfinished/<task>.json      its edits so far, if the run has failed before the session could end
events/<time>.<task>.json   the transcripts, in one folder so that a reader can ask for what is new
asked/<approval>            sealed; a call that waits for a person
said/<id>                   sealed; an instruction from `omc swarm say`
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from godotz.api.values import short_hash
from godotz.common.versioned import FrozenModel, Versioned
from godotz.errors import StalledError
from godotz.swarm.payloads import Approval, Task
from godotz.swarm.run.question_files import QuestionFiles
from godotz.swarm.run.records import ToolCall
from godotz.trust.seal import Seal

EventKind = Literal["prompt", "instruction", "message", "thought", "model_call", "tool_call", "tool_result", "notice"]


class KeptReply(FrozenModel):
    request_shape: str
    request_size: int
    headers: dict[str, str]
    body: str
    """Its digest."""


class SessionState(Versioned):
    task: Task
    session_id: str | None = None
    """The harness's own."""
    patches: list[str] = Field(default_factory=list)
    """The other agents' edits that its workspace began with."""
    workspace: list[str] = Field(default_factory=list)
    """Digests of its layers, oldest first."""
    home: list[str] = Field(default_factory=list)
    unanswered: str | None = None
    """A prompt that the harness may not have written down yet."""
    told: list[str] = Field(default_factory=list)
    """The ids of the instructions that it has had."""
    objections: str = ""
    """A hash of those that it has been told. A retry reviews the earlier round again, and may have others."""
    asked: list[Approval] = Field(default_factory=list)
    seconds: float = 0
    tool_calls: int = 0
    kept_reply: KeptReply | None = None
    """One that was paid for, and that a pause kept the harness from acting on."""


class UnfinishedEdits(Versioned):
    """Apart from the state, which a session goes on saving until it learns that its run has failed."""

    task: Task
    patch: str


class SessionEvent(Versioned):
    """One entry of a transcript, in the same form for every harness."""

    task: Task
    at: datetime
    kind: EventKind
    text: str = ""
    """Of a tool call, its arguments."""
    name: str = ""
    """Of the tool or the model, or of the person who gave an instruction."""
    call_id: str = ""
    """Pairs a tool call with its result."""
    is_error: bool = False
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0


class AskedCall(Versioned):
    call: ToolCall
    at: datetime


class Instruction(Versioned):
    id: str
    agent: str
    text: str
    actor: str = ""
    at: datetime


def instruction_id(run_id: str, key: str) -> str:
    """Its key in the run's spec could be any text."""
    return short_hash([run_id, key], 16)


def event_time(moment: datetime) -> str:
    """As it begins the name of an event's file."""
    return f"{moment.astimezone(UTC):%Y%m%d%H%M%S%f}"


class SessionFiles(QuestionFiles):
    async def state(self, task: Task) -> SessionState | None:
        return await self._read(SessionState, f"sessions/{task.path}.json")

    async def states(self) -> list[SessionState]:
        return await self._read_all(SessionState, "sessions")

    async def put_state(self, state: SessionState) -> None:
        await self._write(f"sessions/{state.task.path}.json", state)

    async def unfinished_edits(self) -> list[UnfinishedEdits]:
        return await self._read_all(UnfinishedEdits, "unfinished")

    async def put_unfinished_edits(self, edits: UnfinishedEdits) -> None:
        await self._write(f"unfinished/{edits.task.path}.json", edits)

    async def events(self) -> list[SessionEvent]:
        return sorted(await self._read_all(SessionEvent, "events"), key=lambda event: event.at)

    async def put_event(self, event: SessionEvent) -> None:
        await self._write(f"events/{event_time(event.at)}.{event.task.path.replace('/', '.')}.json", event)

    async def asked_call(self, approval: Approval, seal: Seal) -> AskedCall:
        asked = await self._unseal(AskedCall, f"asked/{approval.id}", seal)
        if asked is None:
            raise StalledError("DamagedState", f"A tool call of '{approval.task}' is missing from the object store.")
        return asked

    async def put_asked_call(self, approval: Approval, call: ToolCall, seal: Seal) -> None:
        await self._seal(f"asked/{approval.id}", AskedCall(call=call, at=datetime.now(UTC)), seal)

    async def is_used(self, approval: str) -> bool:
        return await self._store.get(f"{self._root}/rulings/{approval}.used") is not None

    async def instruction_ids(self) -> set[str]:
        return {path.rpartition("/")[2] for path in await self._store.paths(f"{self._root}/said")}

    async def instructions(self, seal: Seal, but: list[str]) -> list[Instruction]:
        """Oldest first, without those whose ids are given."""
        ids = await self.instruction_ids() - set(but)
        found = [await self._unseal(Instruction, f"said/{id_}", seal) for id_ in ids]
        return sorted(filter(None, found), key=lambda each: (each.at, each.id))

    async def put_instruction(self, instruction: Instruction, seal: Seal) -> None:
        await self._seal(f"said/{instruction.id}", instruction, seal)

    async def continued(self, agent: str) -> SessionState | None:
        return await self._read(SessionState, f"continued/{agent}.json")

    async def continue_sessions(self, earlier: "SessionFiles", agents: list[str]) -> None:
        """Copies the home folder that each one's last session has left, which has the harness's own record of it."""
        for agent in agents:
            whole = [each for each in await earlier.finished(agent) if each.task.item is None]
            state = await earlier.state(whole[-1].task) if whole else await earlier.continued(agent)
            # The new run begins on the first route, whose model cannot take an escalated session over.
            if state and state.session_id and not state.task.is_escalated:
                for digest in state.home:
                    await self.put_spool(await earlier.spooled(digest))
                kept = SessionState(task=state.task, session_id=state.session_id, home=state.home)
                await self._write(f"continued/{agent}.json", kept)
