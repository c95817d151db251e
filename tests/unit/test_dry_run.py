"""`omc swarm run --dry-run` and `omc swarm graph`."""

import json

import pytest

from godotz.api import ModelRoute
from godotz.api.swarm import SwarmSpec
from godotz.cli.output import Format
from godotz.cli.swarm import plans
from godotz.routing.catalog import Catalog
from godotz.swarm.spec.dry_run import dry_run
from godotz.swarm.spec.input_schema import InvalidInputError
from godotz.swarm.spec.most_tries import CONFLICT_REDOS, most_tries
from godotz.swarm.spec.topology import mermaid, topology
from godotz.swarm.workflow.tries import conflicts
from tests.unit.controllers.manifests import deployment, route, table

REPOSITORY = {"sandbox": "default", "workspace": {"git": {"url": "https://git.example/app.git"}}}
LOOP = {"retries": 2, "repeat": {"until": "false", "max": 5}}
CRITIC = {"id": "critic", "deps": ["a"]}
SUITE = {"id": "verifier", "deps": ["a"], "cmd": "true"}
PLAN = {"id": "plan", "role": "orchestrator", "outputs": ["plan.json"]}


def spec(*agents, **fields):
    return SwarmSpec.parse({"agents": list(agents)} | fields)


@table(
    ("swarm", "tries"),
    {
        "plain": (spec({"id": "a"}), {"a": (1, 1)}),
        "retries in each round": (spec({"id": "a"} | LOOP), {"a": (1, 15)}),
        "review": (
            spec({"id": "a"} | LOOP, CRITIC, {"id": "arbiter", "deps": ["critic"]}),
            {"a": (1, 45), "critic": (1, 3), "arbiter": (1, 1)},
        ),
        "review of what is left": (spec({"id": "a", "continueOnError": True}, CRITIC), {"a": (1, 3), "critic": (1, 4)}),
        "conflicts": (spec({"id": "a", "cmd": "true", "retries": 1}, **REPOSITORY), {"a": (1, 8)}),
        "planned items": (
            spec(PLAN, {"id": "a", "deps": ["plan"]}, CRITIC, SUITE),
            {"plan": (1, 3), "a": (None, 3), "critic": (None, 3), "verifier": (1, 3)},
        ),
        "escalate": (spec({"id": "a", "escalate": "omp/b"}, CRITIC), {"a": (1, 4), "critic": (1, 3)}),
        "attempts": (spec({"id": "a", "attempts": 3}, CRITIC), {"a": (1, 5), "critic": (1, 6)}),
        "attempts that may conflict": (
            spec({"id": "a", "cmd": "true", "attempts": 3}, CRITIC, **REPOSITORY),
            {"a": (1, 15), "critic": (1, 6)},
        ),
        "attempts for each plan": (
            spec(PLAN, {"id": "a", "deps": ["plan"], "attempts": 2}, CRITIC, SUITE),
            {"plan": (1, 3), "a": (None, 6), "critic": (None, 9), "verifier": (None, 9)},
        ),
        "test suite for each attempt of each item": (
            spec({"id": "a", "forEach": "input.repos", "attempts": 2}, SUITE),
            {"a": (2, 4), "verifier": (1, 7)},
        ),
        "lists": (
            spec(
                {"id": "a", "forEach": "input.repos"},
                {"id": "b", "deps": ["a"], "forEach": "outputs.a"},
                {"id": "c", "forEach": "input.missing"},
            ),
            {"a": (2, 1), "b": (None, 1), "c": (None, 1)},
        ),
    },
)
def test_most_tries(swarm, tries):
    assert most_tries(swarm, {"repos": ["x", "y"]}) == tries


def test_conflicts_are_counted_as_the_workflow_redoes_them():
    assert CONFLICT_REDOS == conflicts._LAST_REDO


@table(
    ("swarm", "usd"),
    {
        "free": (spec({"id": "a", "model": "omp/free"} | LOOP, {"id": "ship", "approval": {}}, budget={"usd": 7}), 0),
        "priced": (spec({"id": "a"} | LOOP, budget={"usd": 7}), 7),
        "free until it escalates": (
            spec({"id": "a", "model": "omp/free", "escalate": "omp/worker"}, budget={"usd": 7}),
            7,
        ),
        "no route": (spec({"id": "a", "model": "omp/gone"}, budget={"usd": 7}), 7),
        "child": (spec({"id": "a", "swarm": "other"}, budget={"usd": 7}), 7),
        "command that may call": (spec({"id": "a", "cmd": "true"}, budget={"usd": 7}), 7),
        "embeddings": (
            spec({"id": "a", "model": "omp/free"}, memory={"embeddingModel": "omp/worker"}, budget={"usd": 7}),
            7,
        ),
    },
)
def test_worst_case_is_the_budget_unless_nothing_can_cost_money(swarm, usd):
    free = route("free", deployments=[deployment(price={"inputPerMTok": 0, "outputPerMTok": 0})])

    assert dry_run(swarm, Catalog(map(ModelRoute.parse, [route(), free])))["worstCaseUSD"] == usd


def test_dry_run_counts_the_inputs_list_and_says_when_it_cannot(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(plans, "glance", lambda _: None)  # no cluster
    schema = {"required": ["repos"], "properties": {"repos": {"type": "array"}}}
    swarm = spec({"id": "scan", "forEach": "input.repos", "retries": 2}, inputSchema=schema, description="Scans.")
    file = tmp_path / "job.yaml"
    file.write_text(json.dumps({"version": "1", "name": "job"} | swarm.as_written()))

    def shown(given):
        plans.show_dry_run(str(file), given, "team", Format.TEXT)
        return capsys.readouterr()

    description, _, row, flow, _ = shown({"repos": ["x", "y"]}).out.splitlines()
    assert (description, row.split()[-1], flow) == ("Scans.", "6", "scan: for each of input.repos; up to 3 tries")
    out, err = shown({})
    assert "3 per item" in out
    assert "not known before the run, for: scan" in out
    assert "input.repos: is required" in err
    with pytest.raises(InvalidInputError, match="expected a list"):
        shown({"repos": "x"})


def test_harness_has_its_own_limits_and_may_ask_for_the_models_longest_reply():
    swarm = spec({"id": "a", "harness": "codex", "model": "omp/worker"}, {"id": "b", "model": "omp/worker"})
    report = dry_run(swarm, Catalog([ModelRoute.parse(route(model="anthropic/claude-haiku-4-5"))]))

    assert [agent["longestReplyUSD"] for agent in report["agents"]] == [0.128, 0.016384]
    assert list(plans._remarks(report)) == [
        "a: harness codex; up to 14,400 s for each try",
        "The run may use 20,000,000 tokens, 5,000 tool calls and 14,400 s.",
    ]
    assert 'a0["a (worker)<br/>harness codex"]' in mermaid(topology(swarm))


def test_graph_shows_the_flow_and_an_expression_stays_text():
    fix = {"id": "fix", "when": 'input.a == "<b>"\n|| false', "continueOnError": True}
    ship = {"id": "ship", "deps": ["fix"], "approval": {"timeout": "1h", "signed": True}}

    assert mermaid(topology(spec(fix, ship, description="One.\n{init}"))).split("\n  ") == [
        "flowchart TD",
        "%% One. #123;init#125;",
        'a0["fix (worker)<br/>when input.a == #34;#60;b#62;#34; #124;#124; false<br/>may fail"]',
        'a1{{"ship (sign-off)<br/>waits up to 1h for a signed answer"}}',
        "a0 --> a1",
    ]
