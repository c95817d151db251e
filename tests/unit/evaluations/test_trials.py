"""How `omc eval` waits for its trials and shares out its budget, and who may read what they have answered."""

import asyncio
import base64
from types import SimpleNamespace
from unittest import mock

import pytest
from aiohttp.test_utils import TestClient, TestServer

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.cli.evaluation.trials import Job, Trials
from godotz.cli.swarm import runs
from godotz.clients.http import HttpClient
from godotz.clients.object_store import Folder
from godotz.controllers.services.outputs_server import OutputServer
from godotz.errors import StalledError
from godotz.evolution.answers import CANDIDATE, Answer, Answers, Outcome
from godotz.teams.stores import Served
from tests.unit.controllers.manifests import run


def with_status(phase, reason):
    ready = {"type": "Ready", "status": "False", "reason": reason, "message": ""}
    raw = run() | {"status": {"phase": phase, "conditions": [ready | {"lastTransitionTime": "2020-01-01T00:00:00Z"}]}}
    raw["metadata"]["uid"] = "1"
    return raw


async def waited_for(reason, monkeypatch):
    """A run that is pending for that reason for three minutes, on a clock that each look moves on."""
    loop = asyncio.get_running_loop()
    statuses = [with_status("Pending", reason)] * 3 + [with_status("Succeeded", "Succeeded")]
    kube = mock.AsyncMock(**{"get.side_effect": statuses})
    real_time = loop.time
    monkeypatch.setattr(loop, "time", lambda: real_time() + 60 * kube.get.call_count)
    monkeypatch.setattr(runs, "_POLL_SECONDS", 0)
    return await runs.to_its_end(kube, SwarmRun.parse(statuses[0]))


async def test_run_is_not_given_up_while_its_repository_is_cloned(monkeypatch):
    assert (await waited_for("Fetching", monkeypatch)).status.phase == "Succeeded"


async def test_run_that_lacks_something_is_given_up(monkeypatch):
    with pytest.raises(StalledError, match="did not start"):
        await waited_for("RouteNotFound", monkeypatch)


async def test_retries_and_later_trials_get_only_what_is_left(monkeypatch):
    shares = []

    async def once(self, job, usd):
        shares.append((job.agent, usd))
        return Outcome(cost_usd=min(usd, 3), **{"reason": "ProviderError"} if job.agent == "down" else {"score": 1})

    monkeypatch.setattr(Trials, "_once", once)
    trials = Trials(None, "team", 10)

    await trials.together([Job(dict, "down"), Job(dict, "first")])
    await trials.together([Job(dict, "second")])

    assert shares == [("down", 5), ("down", 2), ("down", 0), ("first", 5), ("second", 2)]
    assert (trials.spent, trials.left) == (10, 0)


async def test_team_reads_its_own_answers_and_no_others_and_writes_none(tmp_path):
    store = Folder(tmp_path.as_uri())
    for namespace in ("red", "red-2"):
        answer = Answer(swarm="job", case=0, variant=CANDIDATE, output=namespace)
        await Answers(store, Ref("Mutation", namespace, "try")).put(answer)

    async def secret(ref):
        return {"data": {"token": base64.b64encode(ref.namespace.encode())}}

    server = OutputServer(mock.Mock(), SimpleNamespace(kube=SimpleNamespace(get=secret), store=store), trail=None)
    as_red = {"Authorization": "Bearer red"}
    async with (
        TestClient(TestServer(server.app()), headers=as_red) as raw,
        HttpClient(f"http://127.0.0.1:{raw.port}", timeout=60, headers=as_red) as client,
    ):
        own = await Answers(Served(client), Ref("Mutation", "red", "try")).all()
        assert [each.output for each in own] == ["red"]
        for path in ("trials", "trials/red-2/try", "trials/red-2/try/job/0.candidate.json", "trials/red/../red-2/try"):
            for action in ("files", "ages"):
                assert (await raw.get(f"/v1/{action}", params={"path": path})).status == 403
        for method in ("PUT", "DELETE"):
            path = {"path": "trials/red/try/job/0.candidate.json"}
            assert (await raw.request(method, "/v1/files", params=path)).status == 403
