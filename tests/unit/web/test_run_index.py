import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from godotz.swarm.run.notes import CHILD_WAITS
from godotz.web.console.run_rows import listing_of_runs
from godotz.web.live.index import RunFilter, RunIndex
from godotz.web.live.rows import RunRow
from tests.unit.web.stored_runs import stored


def index_of(*runs):
    index = RunIndex()
    for each in runs:
        index.put(RunRow.of(each))
    return index


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ({}, "kid waits lost won"),
        ({"namespace": "b"}, "lost"),
        ({"swarm": "other"}, "won"),
        ({"phases": ["Running"]}, "kid waits"),
        ({"states": ["AwaitingApproval", "Failed"]}, "waits lost"),
        ({"only_roots": True, "phases": ["Running"]}, "waits"),
        ({"since": "2026-01-01T00:00:03Z"}, "kid waits"),
        ({"search": "FAILED about"}, "lost"),
        ({"search": "failed won"}, ""),
    ],
)
def test_filters_give_the_newest_first(wanted, names):
    index = index_of(
        stored("waits", second=3, condition="AwaitingApproval"),
        stored("won", second=1, phase="Succeeded", swarm="other"),
        stored("kid", second=4, parent="waits"),
        stored("lost", second=2, phase="Failed", namespace="b"),
    )
    page = index.page(RunFilter(**wanted))
    assert [row.name for row in page.rows] == names.split()
    assert page.total == index.counts(RunFilter(**wanted)).total() == len(names.split())


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from(["Running", "Failed", None]))), st.integers(1, 4))
def test_pages_have_each_run_once_after_any_changes(changes, limit):
    index, expected = RunIndex(), {}
    for version, (number, phase) in enumerate(changes):
        name = f"run-{number}"
        if phase:
            expected[name] = RunRow.of(stored(name, version, phase, second=number % 3, parent="top"))
            index.put(expected[name])
        elif name in expected:
            index.remove(expected.pop(name))

    page = index.page(RunFilter(), limit)
    rows = page.rows
    while page.has_more:
        page = index.page(RunFilter(), limit, after=rows[-1].position)
        rows = rows + page.rows

    assert rows[::-1] == index.children("a", "top") == sorted(expected.values(), key=lambda row: row.position)


def test_a_trials_row_names_its_case_and_is_found_by_it():
    trials = {"named": {"case": 1, "caseName": "empty-cart"}, "numbered": {"case": 0}}
    runs = {name: stored(name) for name in (*trials, "ordinary")}
    for name, trial in trials.items():
        runs[name]["spec"]["trial"] = trial

    def cases(**wanted):
        rows = listing_of_runs(index_of(*runs.values()), RunFilter(**wanted), None, slice(0, 9)).items
        return {row.name: fact.value for row in rows for fact in row.facts if fact.name == "Case"}

    assert cases() == {"named": "empty-cart", "numbered": "0", "ordinary": ""}
    assert cases(search="cart") == {"named": "empty-cart"}


def test_list_filters_and_counts_runs_by_the_level_that_their_rows_show():
    def run(name, phase, reason, message="", **agent):
        raw = stored(name, phase=phase)
        raw["status"]["conditions"][0] |= {"reason": reason, "message": message}
        raw["status"]["agents"] = [{"id": "a", "phase": phase} | agent]
        return raw

    tolerant = run("tolerant", "Succeeded", "Succeeded")
    tolerant["status"]["agents"].append({"id": "b", "phase": "Failed"})
    index = index_of(
        run("clean", "Succeeded", "Succeeded"),
        tolerant,
        run("lost-an-item", "Succeeded", "Succeeded", failed=1),
        run("busy", "Running", "Running"),
        run("limited", "Running", "RateLimited"),
        run("parent", "Running", "Running", "long " * 100 + CHILD_WAITS),
    )
    expected = {
        "ok": {"clean"},
        "warning": {"tolerant", "lost-an-item", "limited"},
        "progressing": {"busy"},
        "waiting": {"parent"},
    }

    for level, names in expected.items():
        listed = listing_of_runs(index, RunFilter(), level, slice(0, 50))
        assert {row.name: row.health.level for row in listed.items} == dict.fromkeys(names, level)
        assert listed.levels == {each: len(runs) for each, runs in expected.items()}


def test_older_version_does_not_replace_a_newer_one():
    assert index_of(stored("x", 5, "Failed"), stored("x", 4)).get("a", "x").phase == "Failed"


def test_descendants_end_although_parents_form_a_ring():
    index = index_of(stored("x", parent="z"), stored("y", parent="x"), stored("z", parent="y"))
    assert [row.name for row in index.descendants("a", "x")] == ["y", "z"]
