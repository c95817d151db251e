"""Where `escalate` and `attempts` are refused, and that no Mutation changes them or gets around them."""

import pytest
import yaml

from godotz.api.swarm import SwarmSpec
from godotz.errors import StalledError
from godotz.swarm.spec.flow_rules import child_findings
from godotz.swarm.spec.validation import findings
from tests.unit.mutations.test_evolution import edits

CRITIC = "{id: critic, deps: [a]}"
CHOOSING = {
    "agents": [
        {"id": "a", "attempts": 3},
        {"id": "critic", "deps": ["a"]},
        {"id": "b", "deps": ["a"], "escalate": "omp/strong"},
        {"id": "check", "role": "verifier", "deps": ["b"]},
    ]
}


@pytest.mark.parametrize(
    ("agents", "field", "advice"),
    [
        ("{id: a, attempts: 2}", "attempts", "add a verifier or a critic with deps: [a]"),
        ("{id: a, attempts: 2}, {id: critic, deps: [a], when: input.strict}", "attempts", "critic without it"),
        ("{id: a}, {id: critic, deps: [a], attempts: 2}", "attempts", "move attempts to the work"),
        (f"{{id: a, attempts: 2, cmd: make, isolation: none}}, {CRITIC}", "attempts", "give 'a' isolation: rcopy"),
        ("{id: a, attempts: 2}, {id: verifier, deps: [a], cmd: make, isolation: none}", "attempts", "give 'verifier'"),
        ("{id: a, attempts: 2, approval: {}}", "attempts", "a sign-off only waits"),
        ("{id: a, escalate: omp/b, approval: {}}", "escalate", "a sign-off only waits"),
        ("{id: a, role: orchestrator, plan: '[1]', attempts: 2}", "attempts", "plan"),
        ("{id: a, role: orchestrator, plan: '[1]', escalate: omp/b}", "escalate", "plan"),
        ("{id: a, escalate: omp/b, swarm: other}", "escalate", "set escalate on those of 'other'"),
        ("{id: a}, {id: verifier, deps: [a], schema: {}, escalate: omp/b}", "escalate", "calls no model"),
    ],
)
def test_field_that_could_do_nothing_is_refused_with_the_fix(agents, field, advice):
    (finding,) = findings(SwarmSpec.parse({"sandbox": "default", "agents": yaml.safe_load(f"[{agents}]")}), "job")

    assert (finding.path[-1], advice in finding.message) == (field, True)


def test_child_swarm_that_would_deliver_every_attempt_is_refused():
    def spec(*agents, **fields):
        return SwarmSpec.parse({"agents": list(agents)} | fields)

    delivering = {"workspace": {"git": {"url": "https://git.example/app.git"}}, "deliver": {}}
    children = {
        "outer": spec({"id": "a", "swarm": "inner"}),
        "inner": spec({"id": "a", "swarm": "outer"}, **delivering),
    }

    (finding,) = child_findings(
        spec({"id": "a", "swarm": "inner"}, {"id": "b", "swarm": "outer", "attempts": 2}), children
    )

    assert (finding.path, finding.message.startswith("Swarm 'inner'")) == (("agents", 1, "attempts"), True)


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        ("{id: a, attempts: 1}", "agents.a.attempts"),
        ("{id: a, escalate: omp/strong}", "agents.a.escalate"),
        ("{id: b, escalate: null}", "agents.b.escalate"),
        ("{id: a, $patch: delete}, {id: a}", "agents.a.attempts"),
        ("{id: c, attempts: 2}", "agents.c.attempts"),
        ("{id: check, $patch: delete}", "'check' would no longer review 'b', which has escalate"),
        ("{id: critic, role: worker}", "'critic' would no longer review 'a', which has attempts"),
        ("{id: twin}, {id: b, deps: [twin]}", "'b' would no longer go on from 'a', which has attempts"),
    ],
)
def test_mutation_neither_changes_them_nor_gets_around_them(agents, cause):
    with pytest.raises(StalledError) as error:
        edits({"agents": yaml.safe_load(f"[{agents}]")}, CHOOSING)

    assert (error.value.reason, cause in error.value.message) == ("Forbidden", True)


def test_mutation_may_still_change_the_model_and_add_a_critic():
    patch = {"agents": [{"id": "a", "model": "omp/other"}, {"id": "second", "role": "critic", "deps": ["a"]}]}

    assert len(edits(patch, CHOOSING)) == 2
