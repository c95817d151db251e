"""A run's plan as a Swarm, and the fixed plan that such a Swarm has."""

import asyncio
import json

import pytest

from godotz.api import SwarmRun
from godotz.api.swarm import SwarmSpec
from godotz.cli.swarm.promotion import manifest_of
from godotz.cli.validate import only_swarm
from godotz.errors import StalledError
from godotz.files.writer import to_yaml
from godotz.swarm.payloads import Task
from godotz.swarm.planning.validation import findings
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import review_groups
from tests.unit.items.teams import BACK, FRONT, PLAIN, PLANNER, spec_of

AWKWARD = [
    *("{{input.goal}} {{outputs.plan}}", "prompts/secret.md", "') + input.x + ('", "a: b\n---\n- &x *y !!z # c", "no"),
    *("\x00\x1b[2J\x7f\x85\u2028\u202e \U0001f600 ", None, 2**70, 0.1, {"z": None, "<<": [], "1": "012"}),
]
WAITING = [{"id": "page", "agent": "front"}, {"agent": "back", "dependsOn": ["page"]}]


@pytest.fixture
def promote(tmp_path):
    def promote(job, **run_spec):
        """What `omc` reads from the printed text."""
        run = SwarmRun.parse({"metadata": {"name": "job-1", "namespace": "team"}, "spec": {"swarm": "job"} | run_spec})
        (file := tmp_path / "job.yaml").write_text(to_yaml([asyncio.run(manifest_of(run, job.spec, job.files))]))
        return only_swarm(file, "default")[0]

    return promote


def test_last_plan_takes_the_place_of_the_planner_and_of_its_reviewer(stored, promote):
    critics = [{"id": "check", "role": "critic", "deps": ["plan"]}, {"id": "critic", "deps": ["back", "front"]}]
    spec = spec_of(BACK, FRONT | {"deps": ["check"], "inputs": ["tasks.json"]}, *critics, input={"goal": "a"}, serial=3)
    spec.agents[0].prompt, spec.agents[0].retries = "Plan it.", 2
    job = stored(spec)
    job.made("plan", ["given up"])
    items = [{"id": "api", "agent": "back", "files": ["a.py"]}, {"task": "CSS", "dependsOn": ["api"], "priority": 2}]
    job.made(Task("plan", round=1, since=1), f"```json\n{json.dumps(items)}\n```")

    swarm = promote(job, input={"more": 1})

    planner, _, front, critic = swarm.spec.agents
    assert (swarm.namespace, swarm.name, swarm.spec.input) == ("team", "job", {"goal": "a", "more": 1})
    assert planner.as_written() == PLANNER | {"plan": planner.plan}
    assert json.loads(planner.plan) == [items[0], items[1] | {"agent": "front"}]
    assert (planner.calls_no_model, front.deps, critic.id, swarm.spec.serial) == (True, ["plan"], "critic", None)


def test_text_of_a_model_stays_as_it_was(stored, promote):
    job = stored(spec_of(PLAIN))
    job.made("plan", AWKWARD)

    plan = promote(job).spec.agents[0].plan

    assert json.dumps(json.loads(plan)) == json.dumps(AWKWARD)
    assert plan.replace("\n", "").isprintable()


def test_no_credential_is_printed(stored, promote, capsys):
    key = "ghp_" + "a1" * 18
    job = stored(spec_of(PLAIN, env={"DB_PASSWORD": "hunter2", "MODE": "fast"}, secrets=["NPM_TOKEN"]))
    job.made("plan", [{"task": f'Push with "{key}"\n', "apiKey": "hunter2"}])

    spec = promote(job, input={"goal": f"Use {key}"}).spec

    assert not any(secret in json.dumps(spec.as_written()) for secret in (key, "hunter2"))
    assert (spec.env["MODE"], spec.secrets) == ("fast", ["NPM_TOKEN"])
    assert "looks like a credential" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("agents", "output", "today", "message"),
    [
        ([PLAIN], {"no": "list"}, None, "job-1 has no plan"),
        ([PLAIN], [], None, "job-1 has no plan"),
        ([], ["that nobody takes"], None, "job-1 has no plan"),
        ([BACK, FRONT], [{"agent": "front"}], [BACK], "work for 'front', which no longer takes the list"),
        ([PLAIN], ["x" * 2**21], None, "Kubernetes stores at most"),
    ],
)
def test_run_that_gives_no_swarm_is_explained(stored, promote, agents, output, today, message):
    job = stored(spec_of(*agents))
    job.made("plan", output)
    job.spec = spec_of(*today or agents)

    with pytest.raises(StalledError, match=message):
        promote(job)


@pytest.mark.parametrize(
    ("fields", "others", "message"),
    [
        ({"plan": "[1,"}, [], "is not valid JSON"),
        ({"plan": "[NaN]"}, [], "is not valid JSON"),
        ({"plan": "{}"}, [], "is no JSON array"),
        ({"role": "worker"}, [], "only an orchestrator has a plan"),
        ({"model": "omp/big"}, [], "would do nothing"),
        ({}, [{"id": "critic", "deps": ["plan"]}], "cannot be revised"),
        ({"plan": '[{"dependsOn": "api"}]'}, [PLAIN], "dependsOn names 'api'"),
        ({"plan": '[{"id": "a", "dependsOn": "a"}]'}, [PLAIN], "in a cycle: a -> a"),
        ({"plan": '[{"agent": "bakc"}]'}, [BACK, FRONT], "did you mean 'back'?"),
        ({"plan": '[{"priority": "high"}]'}, [BACK], "is no number"),
        ({"plan": json.dumps(WAITING)}, [BACK, FRONT | {"deps": ["plan", "back"]}], "would wait for ever"),
        ({"plan": '[{"agent": "bakc"}]'}, [BACK | {"deps": ["plna"]}], "no agent 'plna'"),
    ],
)
def test_wrong_fixed_plan_is_found(fields, others, message):
    (finding,) = findings(SwarmSpec.parse({"agents": [PLANNER | {"plan": "[1]"} | fields, *others]}), "job")

    assert message in finding.message


def test_file_with_a_wrong_item_in_its_plan_is_refused(tmp_path):
    spec = {"agents": [PLANNER | {"plan": '[{"agent": "bakc"}]'}, BACK]}
    swarm = {"apiVersion": "godotz.ai/v1alpha1", "kind": "Swarm", "metadata": {"name": "job"}, "spec": spec}
    (file := tmp_path / "job.yaml").write_text(to_yaml([swarm]))

    with pytest.raises(StalledError, match=r"agents\[0\].plan: Work item number 1"):
        only_swarm(file, "default")


def test_review_never_asks_for_a_fixed_plan_anew():
    spec = SwarmSpec.parse({"agents": [PLANNER | {"plan": "[1]"}, PLAIN, {"id": "critic", "deps": ["plain"]}]})

    assert [group.planner for group in review_groups(spec, Graph(spec))] == [None]
