"""A namespace's quota, as the HTTP API and the console report it."""

from tests.support.waiting import eventually
from tests.support.web.server import callers, server  # noqa: F401


def test_spend_has_what_is_left_of_the_quota(team, route, gate, server, callers):  # noqa: F811
    gate(quotas=[{"namespace": team.namespace, "budget": {"usd": 5}}])
    team.start(route, [{"id": "write"}])
    cost = team.ended()["status"]["costUSD"]

    with server.client(callers.viewer) as http:

        def quotas():
            return http.get(f"/api/v1/namespaces/{team.namespace}/spend").raise_for_status().json()["quotas"]

        eventually(lambda: [(it["name"], it["usd"], it["spentUSD"]) for it in quotas()] == [(team.namespace, 5, cost)])
        shown = http.get("/api/v1/console/allowances").raise_for_status().json()[0]

        assert (shown["kind"], shown["remainingUSD"]) == ("quota", quotas()[0]["remainingUSD"])
        assert 0 < shown["remainingUSD"] < 5
