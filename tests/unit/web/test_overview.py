"""The overview and a run's page, from the watch and a few lists."""

from unittest import mock

import pytest

from godotz.swarm.run.notes import CHILD_WAITS
from godotz.web.console.overview import overview_of
from godotz.web.console.reads import Reads, new_shared
from godotz.web.console.run_page import page_of_run
from godotz.web.live.runs import LiveRuns
from godotz.web.live.watches import Watches
from tests.unit.web.stored_runs import ScriptedKube, stored
from tests.unit.web.test_health import observed


@pytest.fixture
async def watches():
    watches = Watches()
    yield watches
    await watches.close()


def reads_of(*objects):
    async def listed(kind, _):
        return [raw for raw in objects if raw["kind"] == kind]

    reads = Reads(mock.Mock(list=listed, get=mock.AsyncMock(return_value=None)), "alice", new_shared())
    reads.names = mock.AsyncMock(return_value=[])
    return reads


async def test_each_problem_is_told_once_and_none_hides_another(watches):
    reads = reads_of(
        observed("VirtualKey", "LedgerLost", "Stalled", name="one"),
        observed("VirtualKey", "LedgerLost", "Stalled", name="two"),
        observed("VirtualKey", "BadSignature", "Stalled", name="edited", conditions={"BudgetExhausted": True}),
        observed("Swarm", "Triggered", name="broken", conditions={"LastRunSucceeded": False}),
        observed("Mutation", "AwaitingApproval", name="better"),
        observed("Tool", "Approved", name="fine"),
    )
    runs = LiveRuns(watches, "alice", ScriptedKube(stored("stuck", phase="Pending", condition="Stalled")))

    overview = await overview_of(reads, runs, "a", 50)

    assert [row.name for row in overview.problems.items] == ["stuck", "one", "better", "edited"]
    assert [each.name for each in overview.allowances] == ["edited"]


async def test_wait_of_a_child_run_shows_on_its_parent(watches):
    parent, child = stored("parent"), stored("child", parent="parent")
    parent["status"]["conditions"][0] |= {"reason": "Running", "message": CHILD_WAITS}
    child["status"]["approvals"] = [{"id": "a1", "agent": "coder", "tool": "shell", "arguments": "{}"}]
    runs = LiveRuns(watches, "alice", ScriptedKube(parent, child))

    overview = await overview_of(reads_of(), runs, "a", 50)
    page = await page_of_run(runs, "a", "parent")

    assert page.waiting == overview.waiting.items
    assert ([each.run for each in page.waiting], page.children) == (["child"], 1)
    assert page.health.level == overview.running.items[0].health.level == "waiting"


async def test_runs_page_reads_a_few_runs_once_however_many_there_are(watches):
    kube = ScriptedKube(stored("now"), *(stored(f"job-{number}", phase="Succeeded") for number in range(1000)))
    runs = LiveRuns(watches, "alice", kube)
    await runs.index("a")

    pages = [await page_of_run(runs, "a", "now") for _ in range(20)]

    assert (pages[-1].earlier_runs, kube.calls["get"], kube.calls["list"]) == (10, 12, 1)
