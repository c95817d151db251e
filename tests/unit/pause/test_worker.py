"""A worker's slots and its one look at the store."""

import asyncio
from contextlib import suppress
from unittest import mock

import pytest

from godotz.clients.object_store import Folder
from godotz.errors import UnavailableError
from godotz.swarm.run.pauses import PausedScopes
from godotz.worker import pause_watch
from godotz.worker.pause_watch import PausedError, PauseWatch, RunPause
from godotz.worker.slots import QueueSlots, Slots, lent_during
from tests.support.in_process.grants import grant_for
from tests.support.in_process.interpreter import parsed
from tests.support.waiting import PATIENCE

GRANT = grant_for(parsed("agents: [{id: only}]"))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(pause_watch, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(pause_watch, "_LOOK_SECONDS", 0.001)
    return Folder(f"file://{tmp_path}")


def pause_of(store, run_id):
    return RunPause(PauseWatch(store), run_id, GRANT)


async def until(holds):
    async with asyncio.timeout(PATIENCE):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.001)


async def test_frozen_work_takes_no_slot_up_to_a_limit_and_goes_on_at_once(store):
    slots, at_work, done = Slots(1, most_frozen=1), [], asyncio.Event()
    queue = QueueSlots(slots)

    async def work(namespace):
        await queue.reserve_slot(None)
        async with slots.one(), lent_during(pause_of(store, f"{namespace}/job/uid")):
            at_work.append(namespace)
            await done.wait()
        queue.release_slot(None)

    tasks = [asyncio.create_task(work(namespace)) for namespace in "abc"]
    await until(lambda: at_work == ["a"])
    await PausedScopes(scopes=["a", "b"]).write(store)
    await until(lambda: len(at_work) == 2)
    assert (slots.frozen, queue.try_reserve_slot(None)) == (1, None)

    await PausedScopes().write(store)
    await until(lambda: slots.frozen == 0)
    done.set()
    await asyncio.gather(*tasks)

    async with slots.one():
        with suppress(TimeoutError):
            async with asyncio.timeout(0.01), slots.one():
                pytest.fail("the worker has gained a slot")


async def test_all_runs_share_one_look_and_a_store_that_fails_lifts_no_pause(store, monkeypatch):
    await PausedScopes(scopes=["*"]).write(store)
    watch = PauseWatch(store)
    pauses = [RunPause(watch, f"team/{number}/uid", GRANT) for number in range(50)]
    await pauses[0].holds()

    with mock.patch.object(store, "get", side_effect=UnavailableError("StoreUnavailable", "")) as get:
        assert await pauses[0].holds()
        monkeypatch.setattr(pause_watch, "_FRESH_SECONDS", PATIENCE)
        assert all([await each.holds() for each in pauses])

    assert get.call_count == 1


async def test_runs_that_ask_while_the_store_is_read_share_that_read(store):
    await PausedScopes(scopes=["*"]).write(store)
    watch = PauseWatch(store)

    with mock.patch.object(store, "get", wraps=store.get) as get:
        asking = [asyncio.create_task(watch.scopes()) for _ in range(50)]
        await asyncio.sleep(0)
        asking.pop(0).cancel()
        assert set(await asyncio.gather(*asking)) == {frozenset("*")}

    assert get.call_count == 1


async def test_set_up_gives_way_only_if_its_neighbours_are_not_paused(store, monkeypatch):
    monkeypatch.setattr(pause_watch, "SHORT_PAUSE_SECONDS", 0.01)
    pause = pause_of(store, "team/job/uid")

    await PausedScopes(scopes=["team"]).write(store)
    assert await pause.giving_way(asyncio.sleep(0.05, "done")) == "done"

    await PausedScopes(scopes=["team/job/uid"]).write(store)
    with pytest.raises(PausedError):
        await pause.giving_way(asyncio.Event().wait())
