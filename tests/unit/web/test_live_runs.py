"""One watch for each caller: what it saves the API server, and when it must stop giving data."""

import asyncio

import pytest

from godotz.api.base import Ref
from godotz.clients.kube import KubeApiError
from godotz.errors import GodotzError, UnavailableError
from godotz.web.live import listener, runs, watch
from godotz.web.live.runs import LiveRuns
from godotz.web.live.watches import Watches
from tests.unit.web.stored_runs import ScriptedKube, stored


@pytest.fixture
async def watches(monkeypatch):
    monkeypatch.setattr(watch, "RETRY_SECONDS", 0)
    monkeypatch.setattr(runs, "POLL_SECONDS", 0)
    watches = Watches(most_watches=2, most_rows=5)
    yield watches
    await watches.close()


async def listening(live, *namespaces):
    await live.index(*namespaces)
    feed = live.changes(namespaces)
    assert (await anext(feed)).is_reset
    return feed


async def test_many_pages_share_one_list_one_watch_and_one_read(watches):
    kube = ScriptedKube(stored("x"))
    pages = [LiveRuns(watches, "me", kube) for _ in range(200)]
    feeds = await asyncio.gather(*map(listening, pages))
    await asyncio.gather(*(each.run("a", "x") for each in pages))

    kube.change(stored("x", 2, "Failed"))

    assert {(await anext(each)).changed[0].phase for each in feeds} == {"Failed"}
    assert {(await each.run("a", "x")).status.phase for each in pages} == {"Failed"}
    assert kube.calls == {"list": 1, "watch": 1, "get": 1}


async def test_callers_share_nothing_and_a_team_watches_its_own_namespace(watches):
    both = stored("x"), stored("y", namespace="b")
    admin = LiveRuns(watches, "admin", ScriptedKube(*both))
    team = LiveRuns(watches, "team", ScriptedKube(*both, may_list=["a"]))

    assert len(await admin.index("a")) == 2
    assert [row.name for row in await team.index("a")] == ["x"]
    for namespace in ("b", ""):
        with pytest.raises(KubeApiError):
            await team.index(namespace)


async def test_run_is_read_and_followed_while_the_list_is_under_way(watches):
    kube = ScriptedKube(stored("x"), stored("y"))
    kube.later_pages.clear()
    live = LiveRuns(watches, "me", kube)
    await live.index("a", only_first_page=True)
    states = live.follow("a", "y")
    assert (await anext(states)).run.status.phase == "Running"

    kube.runs["y"] = stored("y", 2, "Succeeded")

    assert [each.run.status.phase async for each in states] == ["Succeeded"]


async def test_caller_who_may_only_get_still_follows_a_run(watches):
    kube = ScriptedKube(stored("x"), may_list=[])
    states = LiveRuns(watches, "me", kube).follow("a", "x")
    await anext(states)
    upcoming = asyncio.ensure_future(anext(states))
    for _ in range(100):  # turns of the loop, in which both lists are refused
        await asyncio.sleep(0)

    kube.runs["x"] = stored("x", 2, "Failed")

    assert ((await upcoming).run.status.phase, kube.calls["list"]) == ("Failed", 2)


async def test_write_shows_before_its_event_and_an_older_event_does_not_undo_it(watches):
    kube = ScriptedKube(stored("x"))
    live = LiveRuns(watches, "me", kube)
    feed = await listening(live)
    kube.runs["x"] = stored("x", 3, "Cancelled")

    await live.written(Ref("SwarmRun", "a", "x"))
    assert (await anext(feed)).changed[0].phase == "Cancelled"
    kube.watched.put_nowait(("MODIFIED", stored("x", 2)))
    kube.change(stored("y", 4), "ADDED")

    assert [row.name for row in (await anext(feed)).changed] == ["y"]
    assert (await live.run("a", "x")).status.phase == "Cancelled"


async def test_deleted_run_is_not_found_and_ends_its_followers(watches):
    kube = ScriptedKube(stored("x"))
    live = LiveRuns(watches, "me", kube)
    feed, states = await listening(live), live.follow("a", "x")
    await anext(states)

    kube.change(stored("x", 2), "DELETED")

    assert [row.name for row in (await anext(feed)).deleted] == ["x"]
    with pytest.raises(GodotzError, match="There is no SwarmRun"):
        await anext(states)


async def test_watch_that_is_too_far_behind_lists_again(watches):
    kube = ScriptedKube(stored("x"))
    live = LiveRuns(watches, "me", kube)
    feed = await listening(live)

    kube.runs = {"y": stored("y", 9)}
    kube.watched.put_nowait(KubeApiError(410, "Expired", "too old"))

    assert (await anext(feed)).is_reset
    assert [row.name for row in await live.index()] == ["y"]


@pytest.mark.parametrize("status", [401, 403])
async def test_refused_watch_ends_streams_and_forgets_what_it_knew(watches, status):
    kube = ScriptedKube(stored("x"))
    live = LiveRuns(watches, "me", kube)
    feed = await listening(live)
    await live.run("a", "x")

    kube.watched.put_nowait(KubeApiError(status, "Refused", "no"))

    for read in (anext(feed), live.index()):
        with pytest.raises(KubeApiError):
            await read
    await live.run("a", "x")
    assert kube.calls["get"] == 2


async def test_rights_that_cannot_be_confirmed_lapse(watches, monkeypatch):
    kube = ScriptedKube(stored("x"))
    feed = await listening(LiveRuns(watches, "me", kube))

    monkeypatch.setattr(watch, "UNCONFIRMED_SECONDS", 0)
    for _ in range(2):
        kube.watched.put_nowait(None)

    with pytest.raises(UnavailableError, match="has not answered"):
        await anext(feed)


async def test_idle_watch_is_dropped(watches, monkeypatch):
    kube = ScriptedKube(stored("x"))
    await LiveRuns(watches, "me", kube).index()
    task = watches.running("me", "").task

    monkeypatch.setattr(watch, "IDLE_SECONDS", 0)
    kube.watched.put_nowait(None)

    await asyncio.wait([task])
    assert watches.running("me", "") is None


@pytest.mark.parametrize("each_has", [1, 2], ids=["watches", "rows"])
async def test_idle_watch_makes_room_and_one_in_use_does_not(watches, each_has):
    def caller(name):
        return LiveRuns(watches, name, ScriptedKube(*(stored(f"r{n}") for n in range(each_has))))

    watches._most_watches = 2 * each_has
    feeds = [await listening(caller("busy"))]
    await caller("idle").index()
    feeds.append(await listening(caller("new")))

    assert [bool(watches.running(name, "")) for name in ("busy", "idle", "new")] == [True, False, True]
    with pytest.raises(UnavailableError, match="add a replica"):
        await caller("late").index()


async def test_cluster_with_too_many_runs_is_still_read_by_namespace(watches):
    kube = ScriptedKube(stored("x"), *(stored(f"r{n}", namespace="b") for n in range(5)), may_list=["", "a"])
    live = LiveRuns(watches, "me", kube)

    assert len(await live.index("a")) == 1
    with pytest.raises(GodotzError, match="Look at one namespace"):
        await live.index()


async def test_slow_reader_gets_a_reset_and_no_backlog(watches, monkeypatch):
    monkeypatch.setattr(listener, "MOST_CHANGES", 2)
    kube = ScriptedKube()
    feed = await listening(LiveRuns(watches, "me", kube))

    for number in range(3):
        kube.change(stored(f"r{number}", 2 + number), "ADDED")

    assert await anext(feed) == ([], [], True)
