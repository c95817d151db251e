"""The size limit of a worker's checkouts, set-ups and bases."""

import asyncio
import os
import time

import pytest

from godotz.errors import StalledError
from godotz.worker.workspace import cache

MIB = 2**20


@pytest.fixture
def sweeper(tmp_path, monkeypatch):
    """With room for two folders."""
    monkeypatch.setenv("GODOTZ_CACHE", str(tmp_path))
    sweeper = cache.Sweeper()
    sweeper.max_bytes = 2.5 * MIB
    return sweeper


async def build(folder):
    (folder / "file").write_bytes(os.urandom(MIB))


def age(folder, hours):
    then = time.time() - hours * 3600
    os.utime(folder.parent, (then, then))
    return folder


async def used(kind, name, hours_ago):
    folder = await asyncio.create_task(cache.held(kind, name, build))
    await asyncio.sleep(0)  # the task's callbacks run
    return age(folder, hours_ago)


async def test_the_least_recently_used_go_until_the_rest_fits(sweeper):
    ages = [("setups", 1), ("workspaces", 4), ("checkouts", 3), ("workspaces", 2)]
    folders = [await used(kind, str(hours), hours) for kind, hours in ages]
    sweeper.sweep()
    assert [folder.exists() for folder in folders] == [True, False, False, True]
    assert (await used("workspaces", "4", 0) / "file").stat().st_size == MIB


async def test_a_folder_stays_while_a_task_has_it_and_for_a_while_after(sweeper):
    sweeper.max_bytes = 0
    just_used = await used("workspaces", "a", 0)
    in_use = age(await cache.held("workspaces", "b", build), 9)
    idle = await used("workspaces", "c", 1)
    sweeper.sweep()
    assert (just_used.exists(), in_use.exists(), idle.exists()) == (True, True, False)


def test_the_limit_is_a_whole_number_of_gibibytes(monkeypatch):
    monkeypatch.setenv("GODOTZ_WORKSPACE_CACHE_GIB", "3")
    assert cache.Sweeper().max_bytes == 3 * 2**30
    monkeypatch.setenv("GODOTZ_WORKSPACE_CACHE_GIB", "3Gi")
    with pytest.raises(StalledError, match="GODOTZ_WORKSPACE_CACHE_GIB is '3Gi'"):
        cache.Sweeper()
