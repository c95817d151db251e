"""Past spend for whoever lacks the database's URL, and so asks the operator."""

import base64
from types import SimpleNamespace
from unittest import mock

import pytest
from aiohttp.test_utils import TestServer

from godotz.audit.spend import SpendQuery
from godotz.cli.spend import history
from godotz.clients.http import HttpClient
from godotz.clients.kube import KubeApiError
from godotz.clients.object_store import open_store
from godotz.controllers.services.outputs_server import OutputServer
from godotz.errors import StalledError
from godotz.teams.stores import Served


class Cluster:
    """Each namespace has a key, and a Secret whose token is the namespace's name."""

    url = ""
    forbidden = ()
    created_at = "2020-01-01T00:00:00Z"

    async def get(self, ref):
        if ref.kind == "Namespace":
            return {"metadata": {"name": ref.name, "uid": "uid", "creationTimestamp": self.created_at}}
        if ref.namespace in self.forbidden:
            raise KubeApiError(403, "Forbidden", "secrets is forbidden")
        values = {"url": self.url, "token": ref.namespace}
        return {"data": {name: base64.b64encode(value.encode()) for name, value in values.items()}}

    async def list(self, kind):
        return [{"metadata": {"namespace": name}} for name in ("default", "other")]

    async def request(self, *_, **__):
        raise KubeApiError(403, "Forbidden", "secrets is forbidden")


@pytest.fixture
async def cluster(trail, tmp_path):
    cluster = Cluster()
    backends = SimpleNamespace(kube=cluster, store=open_store((tmp_path / "store").as_uri()))
    async with TestServer(OutputServer(mock.Mock(), backends, trail).app()) as site:
        cluster.url = f"http://127.0.0.1:{site.port}"
        yield cluster


async def spent(cluster, **query):
    lines = await history.served_lines(cluster, SpendQuery(by=["namespace"], **query), Served.spend)
    return {line["namespace"]: line["spentUSD"] for line in lines}


async def test_each_namespace_is_asked_for_and_one_that_may_not_be_read_is_named(cluster, capsys):
    assert await spent(cluster, namespace="other") == {"other": 8}
    assert await spent(cluster) == {"default": 3004.300000001, "other": 8}

    cluster.forbidden = ["default"]

    assert await spent(cluster) == {"other": 8}
    assert "the namespace 'default' is left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"namespace": "other"}, 200),
        ({"namespace": "default"}, 403),
        ({}, 403),
        ({"namespace": "other", "by": ["event"]}, 400),
        ({"namespace": "other", "since": "0001-01-01T00:00+01:00"}, 400),
    ],
)
async def test_token_serves_only_its_own_namespace(cluster, query, status):
    async with HttpClient(cluster.url, timeout=60, headers={"Authorization": "Bearer other"}) as client:
        assert (await client.request("POST", "/v1/spend", json={"by": ["key"]} | query)).status == status


async def test_namespace_gets_no_spend_of_an_earlier_one_of_its_name(cluster):
    cluster.created_at = "2030-02-01T00:00:00Z"

    assert await spent(cluster, namespace="default") == {"default": 3000}
    assert await spent(cluster, namespace="default", since="2020-01-01T00:00Z") == {"default": 3000}


async def test_report_that_is_too_long_is_refused_and_not_cut(cluster, monkeypatch):
    monkeypatch.setattr("godotz.audit.spend.MOST_ROWS", 2)

    with pytest.raises(StalledError, match="over 2 rows"):
        await history.served_lines(cluster, SpendQuery(by=["day"]), Served.spend)
