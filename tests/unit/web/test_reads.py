"""A caller's pages share what they read, and callers share nothing."""

import asyncio
from unittest import mock

import pytest

from godotz.errors import UnavailableError
from godotz.web.console.reads import Reads, new_shared


async def test_200_pages_make_one_request_and_another_caller_its_own():
    kube, shared = mock.Mock(list=mock.AsyncMock(return_value=[])), new_shared()

    await asyncio.gather(*(Reads(kube, "alice", shared).objects("Swarm", "team") for _ in range(200)))
    assert kube.list.call_count == 1
    await Reads(kube, "bob", shared).objects("Swarm", "team")
    assert kube.list.call_count == 2
    fresh = Reads(kube, "alice", shared, is_fresh=True)
    await asyncio.gather(fresh.objects("Swarm", "team"), fresh.objects("Swarm", "team"))
    assert kube.list.call_count == 3


async def test_failure_is_not_kept():
    kube = mock.Mock(list=mock.AsyncMock(side_effect=[UnavailableError("ClusterUnavailable", "Down."), []]))
    reads = Reads(kube, "alice", new_shared())

    with pytest.raises(UnavailableError):
        await reads.objects("Swarm", "team")
    assert await reads.objects("Swarm", "team") == []
