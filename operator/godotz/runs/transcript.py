"""All that a run has done, entry by entry: model calls, messages, tool calls, commands, and how its flow went."""

import json
from collections.abc import AsyncIterator
from typing import NamedTuple

from godotz.api import SwarmRun
from godotz.api.values import Json, short_hash, timestamp
from godotz.swarm.run.feed import Feed, Record, time_of
from godotz.swarm.run.notes import explanation, task_fields
from godotz.swarm.run.records import Call, Finished, ToolCallRecord
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.session_files import SessionEvent, event_time
from godotz.swarm.run.transcripts import Entries, Entry


class Skip(NamedTuple):
    agent: str
    why: str


class Item(NamedTuple):
    id: str
    """The same for every reader. Those of items that have a time sort by it."""
    source: Call | ToolCallRecord | Entry | Finished | Skip

    @property
    def has_time(self) -> bool:
        return not isinstance(self.source, Finished | Skip)


class Transcript:
    def __init__(self, agent: str | None = None, *, with_prompts: bool = False) -> None:
        self._agent = agent
        self._with_prompts = with_prompts
        self._feed = Feed(agent)
        self._entries = Entries()
        self._skips: set[Skip] = set()

    async def news(self, run: SwarmRun, files: RunFiles) -> list[Item]:
        """What it has not given yet, oldest first. What has no time comes last."""
        items = []
        for record in await self._feed.records(run, files):
            if not isinstance(record, SessionEvent):
                items.append(Item(_id_of(record), record))
            elif record.kind != "prompt" or self._with_prompts:
                items.append(Item(_id_of(record), self._entries.of(record)))
        return items + [each async for each in self._outcomes(run, files)]

    async def as_json(self, item: Item, files: RunFiles) -> Json:
        """With its texts, which only now are read."""
        source = item.source
        if isinstance(source, Entry):
            return source.as_json()
        if isinstance(source, Skip):
            return {"agent": source.agent, "kind": "skipped", "skipped": source.why}
        if isinstance(source, Finished):
            return task_fields(source.task) | await _outcome(source, files)
        return await _call(source, files, self._with_prompts)

    async def _outcomes(self, run: SwarmRun, files: RunFiles) -> AsyncIterator[Item]:
        """What leaves no call behind: failed tasks, skips, approved sign-offs and choices among attempts."""
        for agent in (each for each in run.status.agents or () if self._agent in (None, each.id)):
            skip = Skip(agent.id, explanation(agent, run))
            if agent.phase == "Skipped" and agent.reason and skip not in self._skips:
                self._skips.add(skip)
                yield Item(short_hash(list(skip), 16), skip)
            if agent.failed or agent.phase == "Failed" or (agent.sign_off and agent.done) or agent.attempts:
                for finished in await self._feed.finished(agent.id, files):
                    if finished.failure is not None or agent.sign_off or finished.choice:
                        yield Item(short_hash([finished.task.path, finished.failure is None], 16), finished)


def _id_of(record: Record) -> str:
    place = [record.kind] if isinstance(record, SessionEvent) else [record.turn, _part_of(record)]
    return f"{event_time(time_of(record))}{short_hash([record.task.path, *place], 8)}"


def _part_of(record: Call | ToolCallRecord) -> str | int:
    return record.part if isinstance(record, Call) else record.index


async def _outcome(finished: Finished, files: RunFiles) -> Json:
    if finished.failure is not None:
        return {"kind": "failure", "failure": finished.failure}
    if finished.choice:
        attempts = [
            {"attempt": each.candidate, "outcome": each.outcome, "scores": each.scores, "failure": each.failure}
            for each in finished.choice.standings
        ]
        return {"kind": "choice", "chosen": finished.choice.candidate, "attempts": attempts}
    return {"kind": "approval", "approval": json.loads(await files.text(next(iter(finished.outputs.values()))))}


async def _call(record: Call | ToolCallRecord, files: RunFiles, with_prompts: bool) -> Json:
    common = {"time": timestamp(record.finished_at), **task_fields(record.task), "turn": record.turn}
    common["kind"] = "tool_result" if isinstance(record, ToolCallRecord) else "model_call"
    common["seconds"] = record.seconds
    if isinstance(record, ToolCallRecord):
        outcome = {"result": await files.text(record.result), "isError": record.is_error}
        return common | {"tool": record.name, "arguments": record.arguments} | outcome
    figures = {"inputTokens": record.input_tokens, "outputTokens": record.output_tokens, "costUSD": record.cost_usd}
    reply = {"model": record.model, "reply": await files.text(record.reply), "complaint": record.complaint}
    prompts = {"messages": json.loads(await files.file(record.request))} if with_prompts else {}
    return common | reply | figures | prompts
