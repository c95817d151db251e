"""`omc tasks`."""

import asyncio
import json
import os
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api import SwarmRun
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import Json, timestamp
from godotz.cli.connection import with_cluster
from godotz.cli.output import Format, FormatOption, NamespaceOption, complain, one_line, say, shortened, show, table
from godotz.cli.swarm.commands import RunArgument
from godotz.errors import GodotzError, count
from godotz.swarm.run.notes import AWAITING_APPROVAL
from godotz.tasks.beads import issues
from godotz.tasks.forecast import Forecast, forecast

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()

_STORE_SECONDS = 10
_MOST_ROWS = 100
_LONGEST_LIST = 24
_LONGEST_TITLE = 80
_IN_OTHER_COLUMNS = ("agent", "priority", "dependsOn", "files")


@commands.command()
def tasks(
    name: RunArgument = None,
    beads: Annotated[bool, typer.Option("--beads", help="Print JSONL for `bd import`.")] = False,
    taskdog: Annotated[
        str | None, typer.Option(metavar="URL", help="Sync to this server, with TASKDOG_API_KEY if it wants one.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on syncing until the run ends.")] = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show a run's tasks: what is ready, the critical path, and when it will end."""
    from godotz.cli.swarm import runs

    if (watch and not taskdog) or (beads and taskdog):
        raise typer.BadParameter("give either --beads, or --taskdog and perhaps --watch")

    async def look(kube: "Kube") -> None:
        run = await runs.find(kube, namespace, name)
        others = await runs.candidates(kube, namespace, None)
        while taskdog:
            changed = await _sync(taskdog, run, forecast(run, others, datetime.now(UTC)))
            if changed or not watch:
                say(f"{count(changed, 'task')} made or changed on taskdog.")
            if run.is_finished or not watch:
                return
            await asyncio.sleep(2)
            run = await runs.find(kube, namespace, run.name)
        now = datetime.now(UTC)
        outlook = forecast(run, others, now)
        if beads:
            print("\n".join(map(json.dumps, issues(run, outlook, now))))
        else:
            items = await _items(run, kube)
            text = "\n\n".join(filter(None, [_text(run, outlook, now), _items_text(items)]))
            show(output, {"run": run.name, **outlook.as_json(), "items": items}, text)

    with_cluster(look)


async def _items(run: SwarmRun, kube: "Kube") -> list[Json]:
    """The rest needs only the run's status, and is shown also to someone who cannot reach its files."""
    from godotz.tasks.items import assigned_lists, items_of
    from godotz.teams.stores import files_of

    try:
        async with files_of(run, kube) as files:
            lists = await asyncio.wait_for(assigned_lists(run, files), _STORE_SECONDS)
            return [item for listed in lists for item in await items_of(listed, run, files)]
    except (GodotzError, TimeoutError) as error:
        complain(f"note: no work items are listed, since the run's files cannot be read. {error}".strip())
        return []


def _items_text(items: list[Json]) -> str:
    rows = [
        (
            each["item"],
            each["agent"],
            each["state"],
            each["priority"],
            shortened(", ".join(map(str, each["dependsOn"])), _LONGEST_LIST) or "-",
            shortened(", ".join(map(str, each["sharesFilesWith"])), _LONGEST_LIST) or "-",
            shortened(one_line(_title(each["work"])), _LONGEST_TITLE),
        )
        for each in items[:_MOST_ROWS]
    ]
    heading = ("ITEM", "AGENT", "STATE", "PRIORITY", "DEPENDS ON", "FILES AFTER", "WORK")
    rest = f"\n-o json lists the other {len(items) - _MOST_ROWS:,}." if items[_MOST_ROWS:] else ""
    return table([heading, *rows]) + rest if rows else ""


def _title(work: object) -> str:
    if isinstance(work, dict):
        work = {field: value for field, value in work.items() if field not in _IN_OTHER_COLUMNS}
    return work if isinstance(work, str) else json.dumps(work, ensure_ascii=False)


async def _sync(url: str, run: SwarmRun, outlook: Forecast) -> int:
    from godotz.clients.http import HttpClient
    from godotz.tasks.taskdog import Taskdog

    if not re.fullmatch(r"https?://[-\w.]+(:\d{1,5})?(/[!-~]*)?", url):
        raise typer.BadParameter("write a URL such as http://127.0.0.1:8000", param_hint="--taskdog")
    key = os.environ.get("TASKDOG_API_KEY")
    headers = {"X-Api-Key": key} if key else {}
    async with HttpClient(url, headers=headers, timeout=30) as client:
        return await Taskdog(client).sync(run, outlook)


def _text(run: SwarmRun, outlook: Forecast, now: datetime) -> str:
    rows = [
        (
            task.agent.id + " *" * task.is_critical,
            task.state,
            f"{task.agent.done}/{task.agent.total}",
            ", ".join(task.deps) or "-",
            "-" if task.usual_seconds is None else f"{task.usual_seconds:.1f} s",
            shortened(task.note),
        )
        for task in outlook.tasks
    ]
    if not rows:
        return f"{run.name} has not started. {run.status.summary}"
    if outlook.eta:
        basis = count(outlook.earlier_runs, "earlier run")
        end = f"ETA {timestamp(outlook.eta)}, in {(outlook.eta - now).total_seconds():.0f} s, by {basis}."
    elif run.is_finished:
        end = f"{run.name}: {run.status.phase}."
    elif any(task.state == AWAITING_APPROVAL for task in outlook.tasks):
        end = f"No ETA, since it waits for a person. Run: omc swarm approvals {run.name} -n {run.namespace}"
    else:
        end = "No ETA, since no earlier run has done this work."
    heading = ("TASK", "STATE", "DONE", "AFTER", "USUALLY", "NOTE" if any(task.note for task in outlook.tasks) else "")
    return f"{table([heading, *rows])}\n* Critical path: {' > '.join(outlook.critical_path)}\n{end}"
