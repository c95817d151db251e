"""The rules that hold for every kind."""

import pytest

from tests.support.cluster import SYSTEM
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import config_map, deployment, gate, key, route, run, sandbox, secret, swarm

EVERYTHING = [
    swarm({"id": "only", "promptFrom": {"name": "texts"}}, sandbox="default"),
    signed(sandbox()),
    config_map("texts", a="Do it."),
    route(deployments=[deployment(apiKeySecretRef={"name": "provider", "key": "KEY"})]),
    secret("provider", "llm.example", SYSTEM, KEY="k"),
    key(),
]


@pytest.mark.parametrize("last", EVERYTHING, ids=lambda resource: resource["kind"])
def test_run_starts_whichever_object_comes_last(operator, last):
    operator.apply(*(resource for resource in EVERYTHING if resource is not last))
    assert operator.names("SwarmRun") == []

    operator.apply(last)

    operator.expect("SwarmRun", "job-1", "Running")


def test_restart_causes_no_writes(operator):
    operator.apply(*EVERYTHING, signed(gate()), swarm(name="done"), swarm(name="stalled", sandbox="missing"))
    operator.end("done-1")
    operator.kube.writes.clear()

    operator.restart()

    assert operator.kube.writes == []


def test_forged_status_is_put_right_and_starts_nothing(operator):
    operator.apply(route(), key(), swarm())
    operator.end("job-1", "Failed")
    operator.temporal.executions.clear()  # as after Temporal's retention

    operator.patch("SwarmRun", "job-1", {"status": {"phase": "Pending", "conditions": []}})

    assert operator.expect("SwarmRun", "job-1", "Failed")["phase"] == "Failed"
    assert operator.temporal.executions == {}


def test_stalled_object_names_its_file_and_has_one_event_for_each_way(operator):
    broken = swarm({"id": "only", "deps": ["nobody"]})
    broken["metadata"]["annotations"] = {"godotz.ai/origin": "swarms/job.yaml:3"}

    operator.apply(route(), key(), broken)
    operator.restart()
    operator.expect("Swarm", "job", "UnknownDependency", "swarms/job.yaml:3: agents[0].deps")
    operator.apply(swarm())

    assert operator.events("job") == [("Warning", "UnknownDependency"), ("Normal", "Triggered")]
    assert operator.holds("Swarm", "job") == {"Ready"}


def test_outage_is_tried_again_with_nothing_edited(operator):
    answer = operator.gateway_answer
    operator.gateway_answer = (503, {})
    operator.apply(route(), key(), swarm())
    operator.expect("Swarm", "job", "DependencyNotReady", "not answer")

    operator.gateway_answer = answer

    operator.until(lambda: operator.expect("SwarmRun", "job-1", "Running"))


def test_only_the_config_maps_and_secrets_that_are_used_are_fetched(operator):
    operator.apply(*EVERYTHING, config_map("unused", a="1"), secret("unused", KEY="k"))
    operator.end("job-1")
    operator.restart()

    operator.apply(config_map("texts", a="Changed."), config_map("unused", a="2"), run())

    assert operator.grant("mine").steps["only"].prompt == "Changed."
    assert {ref.name for ref in operator.kube.reads if ref.kind == "ConfigMap"} == {"texts"}
    assert {ref.name for ref in operator.kube.reads if ref.kind == "Secret"} == {"provider", "default"}
