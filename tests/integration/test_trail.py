"""The audit trail, on SQLite and on a real PostgreSQL."""

from datetime import UTC, datetime, timedelta

import pytest

from godotz.audit import copying
from godotz.audit.database import migrate, reaching
from godotz.audit.entries import TRAIL, Anchor, Filter
from godotz.audit.events import Event, masked
from godotz.audit.results import ResultQuery, agent_records, sum_results
from godotz.audit.spend import SpendQuery, models_called, sum_spend
from godotz.audit.trail import Trail
from godotz.errors import StalledError, UnavailableError
from tests.support import servers
from tests.support.waiting import at_once
from tests.unit.results import history as results
from tests.unit.spend.history import HISTORY, call


@pytest.fixture(scope="module")
def postgresql():
    with servers.postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def trail(request, tmp_path):
    """With the first schema, and three entries."""
    is_file = request.param == "sqlite"
    trail = Trail(f"sqlite:///{tmp_path}/new/audit.db" if is_file else request.getfixturevalue("postgresql"))
    if not is_file:
        execute(trail, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    migrate(trail.engine, "0001")
    trail.append(map(event, range(3)))
    yield trail
    trail.engine.dispose()


def event(number, **fields):
    return Event(**{"id": str(number), "kind": "tool", "outcome": "Succeeded", "subject": "shell"} | fields)


def execute(trail, *statements):
    with reaching(trail.engine) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def tamper(trail, statement):
    is_file = trail.engine.dialect.name == "sqlite"
    guards = ["godotz_no_UPDATE", "godotz_no_DELETE"] if is_file else ["godotz_append_only ON godotz_audit"]
    execute(trail, *(f"DROP TRIGGER {guard}" for guard in guards), statement)


def test_migration_keeps_the_chain_and_a_newer_schema_is_refused(trail):
    before = trail.verify(None)

    migrate(trail.engine)

    assert (trail.verify(None), trail.unsent("new", 10)) == (before, [])
    trail.append([event(3)])
    assert [entry.seq for entry in trail.unsent("new", 10)] == [4]
    execute(trail, "UPDATE godotz_schema SET version_num = '9999'")
    with pytest.raises(StalledError, match="Upgrade"):
        migrate(trail.engine)


def test_writers_side_by_side_make_one_chain_with_each_event_once(trail):
    at_once(8, lambda thread: [trail.append([event(number)]) for number in range(thread, thread + 20)])

    assert trail.verify(None)[0] == 27


@pytest.mark.parametrize("statement", ["UPDATE godotz_audit SET kind = 'x'", "DELETE FROM godotz_audit"])
def test_database_takes_no_change(trail, statement):
    with pytest.raises(UnavailableError, match="append-only"):
        execute(trail, statement)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("UPDATE godotz_audit SET event = replace(event, 'shell', 'read') WHERE seq = 2", "entry 2 has been changed"),
        ("UPDATE godotz_audit SET run = 'elsewhere' WHERE seq = 1", "entry 1 has been changed"),
        ("DELETE FROM godotz_audit WHERE seq = 2", "entry 2 has been removed"),
        ("DELETE FROM godotz_audit WHERE seq = 3", "cut or rewritten"),
    ],
)
def test_tampering_shows(trail, statement, complaint):
    seq, hash_ = trail.verify(None)

    tamper(trail, statement)

    with pytest.raises(StalledError, match=complaint):
        trail.verify(Anchor(about=TRAIL, seq=seq, hash=hash_))


def test_any_text_is_stored_and_found(trail):
    later, lineage = datetime.now(UTC) + timedelta(hours=1), [("team/child/1", "a"), ("team/top/2", "b")]
    details = {"result": "\0'; DROP TABLE \ud800 é"}
    trail.append([event(4, at=later, lineage=lineage, actor="a", subject="\0", details=details), event(5, kind="run")])

    for wanted in ({"run": "top"}, {"actor": "a"}, {"since": later}, {"kinds": ["tool"], "last": 1}):
        (found,) = trail.find(Filter(**wanted))
        assert found.event.details == {"result": "\0'; DROP TABLE ? é"}
    assert trail.verify(None)[0] == 5


@pytest.mark.parametrize(
    "text",
    [
        '{"keys": "\\nghp_hunter2hunter2hunter2"}',
        "key sk-ant-hunter2hunter2hunter2",
        "Authorization: Bearer hunter2hunter2hunter2",
        "https://me:hunter2@git.example/a",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2",
    ],
)
def test_what_looks_like_a_credential_is_masked(text):
    assert "hunter2" not in masked({"deep": [text]})["deep"][0]


@pytest.mark.parametrize("own", [[], ["own"]], ids=["empty", "in use"])
def test_copy_is_taken_in_once_and_is_not_sent_again(trail, monkeypatch, own):
    monkeypatch.setattr(copying, "_ROWS", 2)
    migrate(trail.engine)
    trail.unsent("traces", 0)
    trail.append([event(3)])
    pages, end = list(copying.pages(trail)), trail.verify(None)
    empty(trail)
    trail.append(map(event, own))
    trail.unsent("traces", 0)

    moved = [copying.take_in(trail, page) for page in pages * 2]

    assert (trail.verify(None) == end, sum(moved)) == (not own, 4 * len(own))
    assert [entry.event.id for entry in trail.find(Filter())] == [*own, "0", "1", "2", "3"]
    assert [entry.event.id for entry in trail.unsent("traces", 10)] == ["3"]
    assert trail.verify(None)[0] == 4 + len(own)


def test_copy_of_a_broken_chain_is_still_broken(trail):
    migrate(trail.engine)
    tamper(trail, "DELETE FROM godotz_audit WHERE seq = 2")
    (page,) = copying.pages(trail)
    empty(trail)

    copying.take_in(trail, page)

    with pytest.raises(StalledError, match="entry 2 has been removed"):
        trail.verify(None)


def empty(trail):
    execute(trail, *(f"DROP TABLE godotz_{name}" for name in ("audit", "cursors", "results", "schema")))
    if trail.engine.dialect.name != "sqlite":
        execute(trail, "DROP FUNCTION godotz_refuse")
    migrate(trail.engine)


def test_spend_is_summed_to_the_billionth(trail):
    trail.append(HISTORY)
    since = datetime(2030, 1, 31, tzinfo=UTC)
    query = SpendQuery(by=["day", "namespace", "key", "swarm", "model"], namespace="default", since=since)

    assert {tuple(row.values()) for row in sum_spend(trail.engine, query)} == {
        ("2030-01-31", "default", "default/pool", "default/job", "glm", 1, 10, 20, 0.2),
        ("2030-01-31", "default", "default/pool", "default/review", "kimi", 1, 10, 20, 4),
        ("2030-01-31", "default", "default/app", None, "glm", 1, 10, 20, 0.000000001),
        ("2030-02-01", "default", "default/app", None, "glm", 1, 10, 20, 3000),
    }


def test_results_are_summed_alike_in_each_database_and_come_along_in_a_backup(trail, tmp_path):
    saved = Trail(f"sqlite:///{tmp_path}/saved.db")
    for each in (saved, trail):
        migrate(each.engine)
    saved.append(results.HISTORY)
    trail.append(results.HISTORY[:2])

    for page in [*copying.pages(saved)] * 2:
        copying.take_in(trail, page)

    for by in (["swarm"], ["agent", "harness", "route", "model"]):
        restored, expected = (sorted(sum_results(each.engine, ResultQuery(by=by)), key=str) for each in (trail, saved))
        assert restored == expected != []
    assert agent_records(trail.engine, "default", "fix", None) == {"coder": (3, 3)}
    saved.engine.dispose()


def test_an_agents_models_are_summed_by_route_without_other_runs(trail):
    def on(route, usd, *runs):
        made = call("2030-01-01T00:00Z", "default/pool", "glm", usd, *runs)
        return made.model_copy(update={"actor": "agent", "details": made.details | {"route": route}})

    trail.append([on("cheap", 1, "job"), on("cheap", 2, "job"), on("dear", 4, "job"), on("cheap", 8, "child", "job")])

    called = models_called(trail.engine, [("default/job/uid", "agent")])
    assert sorted(called) == [("cheap", "glm", True, 3), ("dear", "glm", True, 4)]
