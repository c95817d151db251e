"""Writes a run's outputs to a folder, with `swarm.summary.json`."""

import json
from pathlib import Path

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json, timestamp
from godotz.errors import Refusal
from godotz.swarm.graph import CHANGES
from godotz.swarm.run_files import Call, RunFiles

SUMMARY = "swarm.summary.json"
_SUMMARY_VERSION = 1


async def export(run: SwarmRun, files: RunFiles, directory: Path) -> Json:
    """Returns the summary."""
    written: dict[str, list[str]] = {}
    directory.mkdir(parents=True, exist_ok=True)
    for finished in await files.finished():
        task = finished.task
        for name, digest in finished.outputs.items():
            path = Path(task.folder, name)
            if not (directory / path).resolve().is_relative_to(directory.resolve()):
                raise Refusal(
                    "DamagedState", f"The output {path} would land outside {directory}, so it is not written."
                )
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(await files.file(digest))
            written.setdefault(task.agent, []).append(str(path))

    if (result := await files.result()) and result.changes:
        (directory / CHANGES).write_bytes(await files.file(result.changes))
    calls, status, ending = await files.calls(), run.status, run.status.condition("Succeeded")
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
            agent.id: _agent_summary(agent, [c for c in calls if c.task.agent == agent.id], written.get(agent.id, []))
            for agent in status.agents or ()
        },
    }
    (directory / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _agent_summary(agent: AgentProgress, calls: list[Call], outputs: list[str]) -> Json:
    return {
        "status": agent.phase,
        "startedAt": min((timestamp(call.started_at) for call in calls), default=None),
        "finishedAt": max((timestamp(call.finished_at) for call in calls), default=None),
        "seconds": round(sum(call.seconds for call in calls), 3),
        "models": sorted({call.model for call in calls}),
        "calls": len(calls),
        "cutReplies": sum(call.was_cut for call in calls),
        "inputTokens": sum(call.input_tokens for call in calls),
        "outputTokens": sum(call.output_tokens for call in calls),
        "costUSD": round(sum(call.cost_usd for call in calls), 9),
        "outputs": outputs,
    }
