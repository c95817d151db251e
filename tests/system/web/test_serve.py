"""`omc serve` acts with each caller's own rights."""

from tests.support.web.server import callers, server  # noqa: F401


def test_outputs_are_read_with_the_callers_own_rights(server, callers, team, route):  # noqa: F811
    route.script = lambda request: "the recipe"
    team.start(route, [{"id": "cook"}], name="dinner")
    team.cluster.wait("SwarmRun", "dinner-1", "Succeeded")
    path = f"/api/runs/{team.namespace}/dinner-1/cook"

    for token in (callers.admin, callers.team, callers.viewer):
        assert "the recipe" in server.client(token).get(path).text
    assert "the recipe" not in server.client(callers.stranger).get(path).text
    assert [server.client(token).get(path).status_code for token in (None, "made-up")] == [401, 401]
    assert server.client().get("/").status_code == 200
    assert server.client().get("/api/v1/openapi.json").json()["security"]
