"""The answers of the routes that `omc ui` has always had."""

import asyncio
import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime

from godotz.api import KINDS, SwarmRun
from godotz.api.base import Ref
from godotz.api.names import SWARM
from godotz.api.swarmrun import PendingApproval
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import StalledError
from godotz.swarm.payloads import Task
from godotz.swarm.prompting.prompts import text_of
from godotz.swarm.run import notes
from godotz.swarm.run.feed import Feed
from godotz.swarm.run.records import Call, Finished
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.transcripts import Entries, Entry
from godotz.tasks.forecast import forecast
from godotz.web.console.stored import in_order

# Of each kind's spec. Prompts and inputs would make the overview large.
_SHOWN = {
    "Swarm": ("schedule", "description"),
    "SwarmRun": ("swarm", "parent", "trial"),
    "VirtualKey": ("budget",),
    "Repository": ("url",),
    "Fleet": (),
    "FleetNode": ("fleet", "slots", "system"),
    "SecurityGate": (),
    "Sandbox": (),
    "Tool": (),
    "Mutation": ("target", "rationale"),
}
_MOST_TASKS = 50
_LONGEST_TEXT = 50_000
# Of all the transcripts of one agent.
_MOST_ENTRIES = 300
_LONGEST_ENTRY = 4000


class Views:
    def __init__(
        self, kube: Kube, namespace: str, files_of: Callable[[SwarmRun], AbstractAsyncContextManager[RunFiles]]
    ) -> None:
        self.kube = kube
        self.namespace = namespace
        self.files_of = files_of

    async def overview(self) -> Json:
        return dict(zip(_SHOWN, await asyncio.gather(*map(self._objects, _SHOWN)), strict=True))

    async def run(self, ref: Ref) -> Json:
        run = await self._found(ref)
        siblings = await self.kube.list("SwarmRun", ref.namespace, f"{SWARM}={run.spec.swarm}")
        now = datetime.now(UTC)
        outlook = forecast(run, list(map(SwarmRun.without_input, siblings)), now)
        own: Json = {"name": run.name, "swarm": run.spec.swarm, "message": run.status.summary, "now": now.isoformat()}
        own |= {"signOffs": [_sign_off(each, run) for each in run.status.approvals or () if each.is_sign_off]}
        return own | run.status.model_dump(include={"phase", "cost_usd", "tokens"}) | outlook.as_json()

    async def agent(self, ref: Ref, id_: str) -> Json:
        """Each of its tasks, for every round and try. Failed ones come first, since only some are shown."""
        run = await self._found(ref)
        if id_ not in (agent.id for agent in run.status.agents or ()):
            raise StalledError("NotFound", f"{ref} has no agent '{id_}'.")
        async with self.files_of(run) as files:
            calls = await files.calls(id_)
            sessions = await _transcripts(run, id_, files)
            # A round of repeat may have both a result and a failure.
            finished: dict[Task, Finished] = {}
            for each in sorted(await files.all_finished(id_), key=lambda each: each.failure is not None):
                result = finished.get(each.task)
                finished[each.task] = result.model_copy(update={"failure": each.failure}) if result else each
            failed = {task.item for task, each in finished.items() if each.failure is not None}
            tasks = sorted(
                {*(call.task for call in calls), *finished, *sessions},
                key=lambda it: (it.item not in failed, it.item or 0, in_order(it)),
            )
            shown = [
                {"title": notes.title_of(task)}
                | await _work([call for call in calls if call.task == task], finished.get(task), files)
                | (_session(sessions[task], len(tasks)) if task in sessions else {})
                for task in tasks[:_MOST_TASKS]
            ]
        return {"tasks": shown, "more": len(tasks) - len(shown)}

    async def _objects(self, kind: str) -> list[Json] | None:
        """None if its user may not list them."""
        try:
            found = await self.kube.list(kind, self.namespace if KINDS[kind].namespaced else "")
        except KubeApiError as error:
            if error.status == 403:
                return None
            if error.status == 404:  # a cluster from before there was such a kind
                return []
            raise
        return [
            Ref.of(raw)._asdict()
            | {"created": raw["metadata"]["creationTimestamp"]}
            | {field: raw["spec"].get(field) for field in _SHOWN[kind]}
            | {field: value for field, value in raw["status"].items() if field != "agents"}
            for raw in found
        ]

    async def _found(self, ref: Ref) -> SwarmRun:
        if self.namespace not in ("", ref.namespace) or (raw := await self.kube.get(ref)) is None:
            raise StalledError("NotFound", f"There is no {ref}. `omc audit story` tells of runs that were deleted.")
        return SwarmRun.without_input(raw)


async def _transcripts(run: SwarmRun, agent: str, files: RunFiles) -> dict[Task, list[Entry]]:
    entries = Entries()
    by_task: dict[Task, list[Entry]] = {}
    for event in await Feed(agent).events(run, files):
        by_task.setdefault(event.task, []).append(entries.of(event))
    return by_task


def _sign_off(approval: PendingApproval, run: SwarmRun) -> Json:
    shown = approval.model_dump(include={"agent", "message", "expires_at", "objection"})
    look = f"omc swarm approvals {run.name} -n {run.namespace}"
    return shown | {"commands": [look, notes.how_to_answer(approval, run)]}


async def _work(calls: list[Call], finished: Finished | None, files: RunFiles) -> Json:
    messages = [each for call in calls if not call.part for each in json.loads(await files.file(call.request))]
    return {
        "prompt": [{"role": each["role"], "text": _cut(text_of(each))} for each in messages],
        "outputs": {name: _cut(await files.text(digest)) for name, digest in finished.outputs.items()}
        if finished
        else {},
        "score": finished and finished.score,
        "feedback": finished and finished.feedback,
        "failure": finished and finished.failure,
        "costUSD": sum(call.cost_usd for call in calls),
    }


def _session(entries: list[Entry], tasks: int) -> Json:
    """Its first prompt, and the newest of the rest."""
    most = _MOST_ENTRIES // min(tasks, _MOST_TASKS)
    prompts = [each for each in entries[:1] if each.event.kind == "prompt"]
    rest = entries[len(prompts) :]
    return {
        "prompt": [{"role": "user", "text": _cut(each.event.text)} for each in prompts],
        "transcript": [{"title": each.heading, "text": _cut(each.event.text, _LONGEST_ENTRY)} for each in rest[-most:]],
        "earlierEntries": len(rest[:-most]),
        "costUSD": sum(each.event.cost_usd for each in entries),
    }


def _cut(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[`omc swarm outputs` has the rest.]"
