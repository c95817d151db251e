"""One Swarm calls another through `omc serve`, as a Tool."""

from tests.support.cluster import manifest
from tests.support.tools import calling
from tests.support.web.server import callers, server  # noqa: F401


def test_exposed_swarm_is_a_tool(team, cluster, route, tools, server, callers):  # noqa: F811
    ask = calling(("essayist", {"message": "owls"}))
    route.script = lambda request: ask(request) if request.body.get("tools") else "Owls hunt at night."
    team.start(route, [{"id": "write"}], name="essayist", input=None, expose=True, description="Writes essays.")
    cluster.wait("Swarm", "essayist")
    allowed = {"godotz.ai/allow-hosts": "127.0.0.1"}
    cluster.apply(manifest("Secret", "api", annotations=allowed, stringData={"API": callers.team}))
    tools.permit(network={"allow": [server.url.removeprefix("http://")]}, secrets=["API"])
    url, headers = f"{server.url}/a2a/{cluster.namespace}/essayist", {"Authorization": "Bearer {{secrets.API}}"}
    tools.approve("essayist", url=url, protocol="A2A", secrets=["API"], headers=headers)

    team.start(route, [{"id": "only", "tools": ["essayist"]}], name="editor", sandbox=tools.sandbox)
    team.ended(name="editor-1")

    assert "Owls hunt at night." in team.output("only", "editor-1")
    called = [run["spec"] for run in cluster.list("SwarmRun") if run["spec"]["swarm"] == "essayist"]
    assert [spec["input"] for spec in called] == [{"goal": "owls"}]
