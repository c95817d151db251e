"""The report of a team, which asks the operator."""

from godotz.audit.results import ResultQuery
from godotz.cli.spend.history import served_lines
from godotz.clients.http import HttpClient
from godotz.results.rows import rows_of
from godotz.teams.stores import Served
from tests.unit.results.history import HISTORY, coder, result
from tests.unit.spend.test_served import cluster  # noqa: F401


async def counted(cluster, **query):  # noqa: F811
    lines = await served_lines(cluster, ResultQuery(by=["harness"], **query), Served.results)
    return {row["work"]: row["results"] for row in rows_of(lines, ["harness"])}


async def test_namespaces_are_added_up_without_an_earlier_one_of_the_same_name(cluster, trail):  # noqa: F811
    trail.append([*HISTORY, result(coder("cheap", accepted=10), namespace="other")])
    cluster.created_at = "2030-01-03T00:00:00Z"
    assert await counted(cluster, namespace="default") == {"reviewed": 1}

    cluster.forbidden = ["default"]
    trail.append([result(coder("cheap", accepted=5), namespace="other", day=4)])
    assert await counted(cluster) == {"reviewed": 5}

    cluster.forbidden = []
    assert await counted(cluster) == {"reviewed": 6}


async def test_a_token_serves_only_its_own_namespace(cluster):  # noqa: F811
    async with HttpClient(cluster.url, timeout=60, headers={"Authorization": "Bearer other"}) as client:
        asked = [{"by": ["swarm"], "namespace": each} for each in ("other", "default", None)]
        assert [(await client.request("POST", "/v1/results", json=each)).status for each in asked] == [200, 403, 403]
