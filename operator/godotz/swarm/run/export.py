"""Writes a run's outputs to a folder, with `swarm.summary.json`."""

import json
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json, timestamp
from godotz.errors import StalledError
from godotz.swarm.run.feed import Feed, Record, has_sessions, time_of
from godotz.swarm.run.notes import is_tolerated
from godotz.swarm.run.records import Call, ToolCallRecord
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.session_files import SessionEvent, SessionFiles
from godotz.swarm.run.transcripts import Entries
from godotz.swarm.spec.graph import CHANGES

SUMMARY = "swarm.summary.json"
_SUMMARY_VERSION = 1
_TRANSCRIPT = "transcript.jsonl"
_UNFINISHED = "unfinished.patch"


async def export(run: SwarmRun, files: SessionFiles, directory: Path) -> Json:
    """Returns the summary."""
    directory.mkdir(parents=True, exist_ok=True)
    outputs: list[Path] = []
    for finished in await files.finished():
        for name, digest in finished.outputs.items():
            outputs.append(_write(directory, Path(finished.task.folder, name), await files.file(digest)))
    records = await Feed().records(run, files)
    written = {"outputs": outputs}
    for field, name, contents in (
        ("transcripts", _TRANSCRIPT, _transcripts(records)),
        ("unfinishedPatches", _UNFINISHED, await _unfinished_patches(files) if has_sessions(run) else {}),
    ):
        written[field] = [_write(directory, _free(folder, name, outputs), each) for folder, each in contents.items()]

    result = await files.result()
    if result and result.changes:
        (directory / CHANGES).write_bytes(await files.file(result.changes))
    status = run.status
    ending = run.status.condition("Succeeded")
    summary = {
        "version": _SUMMARY_VERSION,
        "run": run.name,
        "namespace": run.namespace,
        "swarm": run.spec.swarm,
        "status": status.phase or "Pending",
        "reason": ending.reason if ending else None,
        "message": status.summary,
        "startedAt": status.started_at,
        "finishedAt": status.finished_at,
        "costUSD": status.cost_usd or 0,
        "tokens": status.tokens or 0,
        "branch": status.branch,
        "pullRequest": status.pull_request,
        "agents": {
            agent.id: _agent_summary(agent, [r for r in records if r.task.agent == agent.id])
            | {field: [str(path) for path in paths if path.parts[0] == agent.id] for field, paths in written.items()}
            | await _flow_summary(agent, run, files)
            for agent in status.agents or ()
        },
    }
    (directory / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _write(directory: Path, path: Path, content: bytes) -> Path:
    if not (directory / path).resolve().is_relative_to(directory.resolve()):
        raise StalledError("DamagedState", f"The output {path} would land outside {directory}, so it is not written.")
    (directory / path).parent.mkdir(parents=True, exist_ok=True)
    (directory / path).write_bytes(content)
    return path


def _free(folder: str, name: str, outputs: list[Path]) -> Path:
    """An output may have the same name, but none begins with a dot."""
    is_taken = any(each.is_relative_to(Path(folder, name)) for each in outputs)
    return Path(folder, f".{name}" if is_taken else name)


def _transcripts(records: list[Record]) -> dict[str, bytes]:
    """By folder, with all rounds and tries."""
    entries = Entries()
    lines = defaultdict(list)
    for event in (each for each in records if isinstance(each, SessionEvent)):
        lines[event.task.folder].append(json.dumps(entries.of(event).as_json()) + "\n")
    return {folder: "".join(each).encode() for folder, each in lines.items()}


async def _unfinished_patches(files: SessionFiles) -> dict[str, bytes]:
    edits = sorted(await files.unfinished_edits(), key=lambda each: (each.task.order, each.task.retry))
    return {each.task.folder: await files.file(each.patch) for each in edits}


async def _flow_summary(agent: AgentProgress, run: SwarmRun, files: RunFiles) -> Json:
    tasks = await files.all_finished(agent.id) if agent.failed or agent.phase == "Failed" else []
    failed = sorted((each for each in tasks if each.failure is not None), key=lambda each: each.task.item or 0)
    return {
        "reason": agent.reason,
        "message": agent.message,
        "tolerated": is_tolerated(agent, run),
        "rounds": agent.rounds or 0,
        "retries": agent.retries or 0,
        "attempts": agent.attempts or 1,
        "chosenAttempt": agent.chosen_attempt,
        "escalatedItems": agent.escalated or 0,
        "skippedItems": agent.skipped or 0,
        "failures": [{"item": each.task.item, "message": each.failure} for each in failed],
    }


def _agent_summary(agent: AgentProgress, records: list[Record]) -> Json:
    """Tokens and cost are the ledger's, which also knows the calls of the agent's programs and child swarms."""
    calls = [record for record in records if isinstance(record, Call)]
    events = [record for record in records if isinstance(record, SessionEvent)]
    models = {call.model for call in calls} | {event.name for event in events if event.kind == "model_call"}
    tool_calls = sum(isinstance(record, ToolCallRecord) for record in records)
    starts = [time_of(record) - timedelta(seconds=record.seconds) for record in records]
    return {
        "status": agent.phase,
        "harness": agent.harness,
        "startedAt": min(map(timestamp, starts), default=None),
        "finishedAt": max((timestamp(time_of(record)) for record in records), default=None),
        "seconds": round(sum(record.seconds for record in records), 3),
        "models": sorted(models),
        "calls": agent.calls or 0,
        "toolCalls": tool_calls + sum(event.kind == "tool_call" for event in events),
        "condensingCalls": sum(bool(call.part) for call in calls),
        "cutReplies": sum(call.was_cut for call in calls),
        "inputTokens": agent.input_tokens or 0,
        "outputTokens": agent.output_tokens or 0,
        "costUSD": agent.cost_usd or 0,
    }
