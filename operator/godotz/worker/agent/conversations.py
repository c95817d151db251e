"""A task's earlier turns. They never change, so a worker keeps them and reads only those that it has not seen."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache

from godotz.common.parallel import in_parallel
from godotz.errors import StalledError
from godotz.swarm.payloads import Task, Turn
from godotz.swarm.prompting.messages import Messages
from godotz.swarm.run.records import Call
from godotz.swarm.run.run_files import RunFiles

_MOST_BYTES = 128 * 2**20
# A task that fails, or ends on another worker, is never forgotten by name.
_KEEP_SECONDS = 3600
_RECORD_BYTES = 4096


@dataclass(frozen=True)
class Conversation:
    turns: int = 0
    messages: Messages = field(default_factory=Messages)
    """Those of the last request."""
    last_call: Call | None = None
    complaints: int = 0
    seconds_waited: float = 0
    input_files: dict[str, str] = field(default_factory=dict)
    """Of all its calls, since one that an older worker has made during an upgrade names none."""

    @property
    def bytes_in_memory(self) -> int:
        asked = self.last_call.tool_calls if self.last_call else []
        return _RECORD_BYTES + len(self.messages.encoded) + sum(len(each.arguments) for each in asked)


class Conversations:
    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._kept: TTLCache[tuple[str, str], Conversation] = TTLCache(
            most_bytes, _KEEP_SECONDS, getsizeof=lambda each: each.bytes_in_memory
        )

    async def before(self, turn: Turn, files: RunFiles) -> Conversation:
        key = files.id, turn.task.path
        known = self._kept.get(key)
        if known is None or known.turns > turn.number:
            known = Conversation()
        if known.turns < turn.number:
            known = await _caught_up(known, turn, files)
            with suppress(ValueError):  # it is larger than the whole cache
                self._kept[key] = known
        return known

    def forget(self, task: Task, files: RunFiles) -> None:
        self._kept.pop((files.id, task.path), None)


async def _caught_up(known: Conversation, turn: Turn, files: RunFiles) -> Conversation:
    stored = await in_parallel([files.call(turn.task, number) for number in range(known.turns, turn.number)])
    calls = list(filter(None, stored))
    if len(calls) < len(stored):
        raise StalledError("DamagedState", "one of its model calls is missing from the object store.")
    start = max((index for index, call in enumerate(calls) if call.starts_afresh), default=0)
    requests = await in_parallel([files.file(call.request) for call in calls[start:]])
    added = Messages.of([message for request in requests for message in json.loads(request)])
    return Conversation(
        turns=turn.number,
        messages=added if calls[start].starts_afresh else known.messages + added,
        last_call=calls[-1],
        complaints=known.complaints + sum(bool(call.complaint) for call in calls),
        seconds_waited=known.seconds_waited + sum(call.seconds_waited for call in calls),
        input_files=known.input_files | {path: digest for call in calls for path, digest in call.input_files.items()},
    )
