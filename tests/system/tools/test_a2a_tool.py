"""A remote A2A agent behind the gates, on the whole stack."""

import json

from tests.support.cluster import manifest
from tests.support.coding_agents.scripts import ACP_AGENT
from tests.support.tools import calling
from tests.support.waiting import eventually
from tests.support.web.remote_agent import RemoteAgent, serving_agents


def test_agent_is_inspected_trusted_approved_and_cancelled(team, cluster, route, tools, shell):
    def secret(hosts):
        allowed = {"godotz.ai/allow-hosts": hosts}
        cluster.apply(manifest("Secret", "api", annotations=allowed, stringData={"API": "s3cret"}))

    def start(name, message, **agent):
        route.script = calling(("weather", {"message": message}))
        team.start(route, [{"id": "only", "tools": ["weather"]} | agent], name=name, sandbox=tools.sandbox)

    with serving_agents() as address:
        agent = RemoteAgent(address)
        headers = {"Authorization": "Bearer {{secrets.API}}"}
        spec = {"url": agent.url, "protocol": "A2A", "secrets": ["API"], "headers": headers}
        tools.apply("weather", **spec)
        tools.verdict("weather", "BeyondSandbox")
        tools.permit(network={"allow": [address]}, secrets=["API"])
        secret("weather.example")
        tools.trust("weather")
        tools.verdict("weather", "HostNotAllowed")
        assert agent.seen("authorizations") == []
        secret("127.0.0.1")
        status = cluster.wait("Tool", "weather", "Approved")["status"]
        (report,) = json.loads(shell.omc("tool", "inspect", "weather", "-n", team.namespace, "-o", "json").stdout)
        assert (report["descriptions"], report["card"]["name"]) == (status["descriptions"], "Forecaster")

        start("asks", "forecast", needsApproval=["weather"])
        (approval,) = cluster.wait("SwarmRun", "asks-1", "AwaitingApproval")["status"]["approvals"]
        assert agent.seen("messages") == []
        cluster.patch("SwarmRun", "asks-1", {"spec": {"decisions": {approval["id"]: {"approve": True}}}})
        team.ended(name="asks-1")
        assert team.output("only", "asks-1") == "Done: forecast"

        for number, (name, fields) in enumerate(
            {"plain": {}, "coder": {"harness": "acp", "cmd": ACP_AGENT}}.items(), 1
        ):
            start(name, "hold", **fields)
            eventually(lambda number=number: len(agent.seen("messages")) == number + 1)
            cluster.patch("SwarmRun", f"{name}-1", {"spec": {"cancel": True}})
            eventually(lambda number=number: len(agent.seen("cancelled")) == number)
