"""A run's files in the object store.

runs/<namespace>/<name>/<uid>/, where <task> is <agent>/<item>/<round>.<redo>[_<iteration>_<retry>], with
c<n> after it for the nth of an agent's attempts, and c<n>-<subject> for a review of that:
    grant                         sealed
    permit                        sealed; the policy lease, renewed while the policy still permits the run
    pauses                        sealed; when it has been paused
    calls/<task>/<turn>.json      one for each model call; <turn>-<part>.json for those that condense its input
    uses/<task>/<turn>-<n>.json   one for each tool call or command
    tasks/<task>.json             the outputs of a finished task, by digest; <task>.failed.json if it has none
    attempts/<task>.json          the same for each of several attempts and its reviews, until one is chosen
    held/<task>/                  the notes of an attempt, until it is chosen
    items/<agent>/<plan>.json     the list that its forEach gave
    signoffs/<approval>           sealed; what a sign-off shows
    questions/                    sealed; what agents have asked with ask_user; see `question_files`
    rulings/<approval>            sealed; a person's answer. <approval>.used once the call has begun
    remote/<call>                 sealed; the task that a call has given to a remote A2A agent
    briefs/<child run>            sealed; the input that an agent gives its child swarm
    proposals/<agent>             sealed; the last Mutation that it has proposed
    recalled/<task>.json          the memories in its prompt
    memory/                       what its agents remember for this run only
    shared.json                   the last saved state of the shared workspace
    sessions/, continued/, events/, asked/, said/   of coding agents; see `session_files`
    files/<sha256>
    delivered.json                what it has pushed and opened so far
    tally                         sealed; its entry for reports, once it has ended; see `results.files`
    result.json                   how the run ended
"""

import asyncio
import hashlib
import json
import re
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import IO, TypeVar

from godotz.api.values import Json, short_hash
from godotz.clients.object_store import Store
from godotz.common.parallel import in_parallel
from godotz.common.spool import Spool
from godotz.common.versioned import Versioned
from godotz.errors import StalledError
from godotz.swarm.payloads import Approval, Task
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.records import (
    ApprovalDecision,
    Call,
    ChildInput,
    Delivered,
    Finished,
    ItemList,
    Origin,
    PolicyLease,
    Proposal,
    Recalled,
    RemoteTask,
    Result,
    SharedState,
    SignOffShown,
    ToolCall,
    ToolCallRecord,
)
from godotz.trust.seal import Seal

S = TypeVar("S", bound=Versioned)

_CALL_KEY = re.compile(r"([-\w]+/\w+/\d+\.\d+(?:_\d+_\d+)?(?:c\d+(?:-[-\w]+)?)?/\d+)/(?:\d+|(\d+-\w+))", re.ASCII)
_load_grant = lru_cache(maxsize=64)(Grant.load)  # every activity opens it


def child_name(run_id: str, task: Task, swarm: str) -> str:
    return f"{swarm[:50].rstrip('.-')}-{short_hash([run_id, task.path], 12)}"


def held_notes(run_id: str, task: Task) -> str:
    """The folder of one attempt's notes, for all of its tries."""
    return f"runs/{run_id}/held/{replace(task, iteration=0, retry=0).path}"


def is_sealed(path: str) -> bool:
    """By its path in a run's folder."""
    return not (path.startswith("files/") or path.endswith(".json"))


def seal_purpose(run_id: str, path: str) -> str:
    """It ties a sealed file to its run, and to its path in the run's folder."""
    return f"grant of {run_id}" if path == "grant" else f"{path} for the grant of {run_id}"


class RunFiles:
    def __init__(self, store: Store, run_id: str) -> None:
        self.id = run_id
        self._store = store
        self._root = f"runs/{run_id}"
        self._written: set[str] = set()
        """Digests. Most outputs are the very reply that has just been stored."""

    async def grant(self, seal: Seal) -> Grant | None:
        sealed = await self._store.get(f"{self._root}/grant")
        return _load_grant(seal.open(sealed, seal_purpose(self.id, "grant"))) if sealed else None

    async def put_grant(self, grant: Grant, seal: Seal) -> None:
        await self._seal("grant", grant, seal)

    async def policy_lease(self, seal: Seal) -> PolicyLease | None:
        return await self._unseal(PolicyLease, "permit", seal)

    async def put_policy_lease(self, lease: PolicyLease, seal: Seal) -> None:
        await self._seal("permit", lease, seal)

    async def pause_log(self, seal: Seal) -> PauseLog:
        return await self._unseal(PauseLog, "pauses", seal) or PauseLog()

    async def put_pause_log(self, log: PauseLog, seal: Seal) -> None:
        await self._seal("pauses", log, seal)

    async def decision(self, approval: str, seal: Seal) -> ApprovalDecision | None:
        return await self._unseal(ApprovalDecision, f"rulings/{approval}", seal)

    async def put_decision(self, approval: str, decision: ApprovalDecision, seal: Seal) -> None:
        await self._seal(f"rulings/{approval}", decision, seal)

    async def sign_off(self, approval: str, seal: Seal) -> SignOffShown | None:
        return await self._unseal(SignOffShown, f"signoffs/{approval}", seal)

    async def put_sign_off(self, approval: str, shown: SignOffShown, seal: Seal) -> None:
        await self._seal(f"signoffs/{approval}", shown, seal)

    async def remote_task(self, name: str, seal: Seal) -> RemoteTask | None:
        return await self._unseal(RemoteTask, f"remote/{name}", seal)

    async def put_remote_task(self, name: str, task: RemoteTask, seal: Seal) -> None:
        await self._seal(f"remote/{name}", task, seal)

    async def remove_remote_task(self, name: str) -> None:
        await self._store.remove([f"{self._root}/remote/{name}"])

    async def item_list(self, agent: str, since: int) -> ItemList | None:
        return await self._read(ItemList, f"items/{agent}/{since}.json")

    async def put_item_list(self, agent: str, since: int, items: ItemList) -> None:
        await self._write(f"items/{agent}/{since}.json", items)

    async def use_up(self, approval: str) -> bool:
        """False if it has been used before."""
        path = f"{self._root}/rulings/{approval}.used"
        is_unused = await self._store.get(path) is None
        await self._store.put(path, b"")
        return is_unused

    async def child_input(self, child: str, seal: Seal) -> ChildInput | None:
        return await self._unseal(ChildInput, f"briefs/{child}", seal)

    async def put_child_input(self, child: str, child_input: ChildInput, seal: Seal) -> None:
        await self._seal(f"briefs/{child}", child_input, seal)

    async def proposal(self, agent: str, seal: Seal) -> Proposal | None:
        return await self._unseal(Proposal, f"proposals/{agent}", seal)

    async def put_proposal(self, proposal: Proposal, seal: Seal) -> None:
        await self._seal(f"proposals/{proposal.agent}", proposal, seal)

    async def recalled(self, task: Task) -> Recalled | None:
        return await self._read(Recalled, f"recalled/{task.path}.json")

    async def put_recalled(self, task: Task, recalled: Recalled) -> None:
        await self._write(f"recalled/{task.path}.json", recalled)

    async def shared_state(self) -> SharedState | None:
        return await self._read(SharedState, "shared.json")

    async def put_shared_state(self, state: SharedState) -> None:
        await self._write("shared.json", state)

    async def file(self, digest: str) -> bytes:
        content = await self._store.get(f"{self._root}/files/{digest}")
        if content is None or hashlib.sha256(content).hexdigest() != digest:
            raise self._damaged(digest)
        return content

    async def download(self, digest: str, stream: IO[bytes]) -> None:
        """As `file`, into an empty file that is then at its start."""
        is_found = await self._store.download(f"{self._root}/files/{digest}", stream)
        if not is_found or await asyncio.to_thread(_digest_of, stream) != digest:
            raise self._damaged(digest)

    async def upload(self, stream: IO[bytes]) -> str:
        """As `put_file`, without holding the file in memory."""
        digest = await asyncio.to_thread(_digest_of, stream)
        await self._store.upload(f"{self._root}/files/{digest}", stream)
        return digest

    async def spooled(self, digest: str) -> Spool:
        spool = Spool()
        await self.download(digest, spool)
        return spool

    async def put_spool(self, spool: Spool) -> str:
        with spool.reader() as content:
            return await (self.upload(content) if spool.is_large else self.put_file(content.read()))

    def _damaged(self, digest: str) -> StalledError:
        message = f"{self._root}/files/{digest} is missing from the object store, or damaged."
        return StalledError("DamagedState", message)

    async def text(self, digest: str) -> str:
        return (await self.file(digest)).decode(errors="replace")

    async def put_file(self, content: str | bytes) -> str:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._written:
            await self._store.put(f"{self._root}/files/{digest}", data)
            self._written.add(digest)
        return digest

    async def call(self, task: Task, turn: int, part: str = "") -> Call | None:
        return await self._read(Call, _call_path(task, turn, part))

    async def call_by_key(self, key: str) -> Call | None:
        """By the idempotency key that it was made with."""
        found = _CALL_KEY.fullmatch(key)
        if found is None:
            return None
        return await self._read(Call, f"calls/{found[1]}{f'-{found[2]}' if found[2] else ''}.json")

    async def tool_call(self, approval: Approval) -> ToolCall:
        call = await self.call(approval.task, approval.turn)
        if call is None:
            raise StalledError("DamagedState", f"A model call of '{approval.task}' is missing from the object store.")
        return call.tool_calls[approval.index]

    async def calls(self, agent: str = "") -> list[Call]:
        return sorted(await self._read_all(Call, f"calls/{agent}"), key=lambda call: call.finished_at)

    async def put_call(self, call: Call) -> None:
        await self._write(_call_path(call.task, call.turn, call.part), call)

    async def tool_call_record(self, task: Task, turn: int, index: int) -> ToolCallRecord | None:
        return await self._read(ToolCallRecord, f"uses/{task.path}/{turn}-{index}.json")

    async def tool_call_records(self) -> list[ToolCallRecord]:
        return await self._read_all(ToolCallRecord, "uses")

    async def put_tool_call_record(self, record: ToolCallRecord) -> None:
        await self._write(f"uses/{record.task.path}/{record.turn}-{record.index}.json", record)

    async def finished_task(self, task: Task) -> Finished | None:
        """By whichever of its tries has succeeded."""
        return await self._read(Finished, f"{_results_folder(task)}/{task.first_try.path}.json")

    async def failed_task(self, task: Task) -> Finished | None:
        """If all of its tries have failed, and the run has gone on."""
        return await self._read(Finished, f"{_results_folder(task)}/{task.first_try.path}.failed.json")

    async def earlier(self, task: Task) -> list[Finished]:
        """What the agent made of the same item in earlier rounds, iterations and redos, oldest first."""
        return [each for each in await self._line_of(task) if each.task.order < task.order]

    async def finished_attempt(self, task: Task) -> Finished:
        """Of its last round of `repeat`."""
        found = [each for each in await self._line_of(task) if each.task.round == task.round]
        if not found:
            raise StalledError("DamagedState", f"An attempt of '{task}' is missing from the object store.")
        return found[-1]

    async def _line_of(self, task: Task) -> list[Finished]:
        """Oldest first. One of several attempts has only its own."""
        found = await self._read_all(Finished, f"{_results_folder(task)}/{task.path.rpartition('/')[0]}")
        own = [each for each in found if (each.task.candidate, each.task.subject) == (task.candidate, task.subject)]
        by_time = {each.task.order: each for each in own if each.failure is None}
        return [by_time[when] for when in sorted(by_time)]

    async def finished(self, agent: str = "") -> list[Finished]:
        """The last word on each item of the last plan, without the items that have failed."""
        return _results(await self.all_finished(agent))

    async def all_finished(self, agent: str) -> list[Finished]:
        return await self._read_all(Finished, f"tasks/{agent}")

    async def finished_item(self, agent: str, item: int) -> list[Finished]:
        """The same for one item, or for the work as a whole if the agent has had no items."""
        return _results(
            [each for folder in (item, "all") for each in await self._read_all(Finished, f"tasks/{agent}/{folder}")]
        )

    async def put_finished(self, finished: Finished) -> None:
        await self._write(_finished_path(finished), finished)

    async def delivered(self) -> Delivered | None:
        return await self._read(Delivered, "delivered.json")

    async def put_delivered(self, delivered: Delivered) -> None:
        await self._write("delivered.json", delivered)

    async def result(self) -> Result | None:
        return await self._read(Result, "result.json")

    async def input_of(self, origin: Origin) -> Json:
        run_input: Json = json.loads(await self.file(origin.input)) if origin.input else {}
        return run_input

    async def put_result(self, result: Result) -> None:
        await self._write("result.json", result)

    async def unread(self, kind: type[S], folder: str, seen: set[str], after: str = "") -> list[S]:
        """The records whose paths are not in `seen`, which it adds them to. Names that sort before `after` are left."""
        root = f"{self._root}/{folder}"
        paths = sorted(set(await self._store.ages(root, after and f"{root}/{after}")) - seen)
        found = await self._read_paths(kind, paths)
        seen.update(paths)
        return found

    async def delete(self) -> None:
        self._written.clear()
        await self._store.delete(self._root)

    async def _read(self, kind: type[S], path: str) -> S | None:
        content = await self._store.get(f"{self._root}/{path}")
        return None if content is None else kind.load(content)

    async def _read_all(self, kind: type[S], folder: str) -> list[S]:
        return await self._read_paths(kind, await self._store.paths(f"{self._root}/{folder}"))

    async def _read_paths(self, kind: type[S], paths: list[str]) -> list[S]:
        contents = await in_parallel(list(map(self._store.get, paths)))
        return [kind.load(content) for content in contents if content is not None]

    async def _write(self, path: str, record: Versioned) -> None:
        await self._store.put(f"{self._root}/{path}", record.dump().encode())

    async def _unseal(self, kind: type[S], path: str, seal: Seal) -> S | None:
        sealed = await self._store.get(f"{self._root}/{path}")
        return kind.load(seal.open(sealed, seal_purpose(self.id, path))) if sealed else None

    async def _seal(self, path: str, record: Versioned, seal: Seal) -> None:
        await self._store.put(f"{self._root}/{path}", seal.close(record.dump(), seal_purpose(self.id, path)))


def _digest_of(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    stream.seek(0)
    while chunk := stream.read(2**20):
        digest.update(chunk)
    stream.seek(0)
    return digest.hexdigest()


def _call_path(task: Task, turn: int, part: str) -> str:
    return f"calls/{task.path}/{turn}{'-' if part else ''}{part}.json"


def _finished_path(finished: Finished) -> str:
    task = finished.task
    return f"{_results_folder(task)}/{task.first_try.path}{'' if finished.failure is None else '.failed'}.json"


def _results_folder(task: Task) -> str:
    """Apart, so that nobody who reads an agent's results can meet one that was not chosen."""
    return "attempts" if task.candidate else "tasks"


def last_words(tasks: list[Finished]) -> list[Finished]:
    tasks.sort(key=lambda each: (each.task.agent, each.task.item or 0, _order(each)))
    plans = {id_: max(each.task.since for each in group) for id_, group in groupby(tasks, lambda each: each.task.agent)}
    return list({each.task.folder: each for each in tasks if each.task.since == plans[each.task.agent]}.values())


def _order(finished: Finished) -> tuple[int, bool, int, int]:
    """A failure is the last word of its round."""
    task = finished.task
    return task.round, finished.failure is not None, task.iteration, task.attempt


def _results(tasks: list[Finished]) -> list[Finished]:
    return [each for each in last_words(tasks) if each.failure is None]
