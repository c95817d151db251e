"""The specialists that an orchestrator is shown."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from godotz.api.base import Ref
from godotz.api.evaluation import Change
from godotz.controllers.swarmrun import specialists as records
from godotz.errors import StalledError
from godotz.evolution.classify import edits_of
from godotz.swarm.planning.specialists import sections, shown
from tests.support.in_process.grants import grant_for
from tests.unit.items.teams import BACK, FRONT, PLAIN, spec_of, takers_of

TRADES = ["Swift", "Kotlin", "Rust", "Haskell", "Terraform", "Helm", "Fortran", "Cobol", "Postgres migrations"]
MANY = [BACK | {"id": f"s{place}", "description": trade} for place, trade in enumerate(TRADES)]
ALIKE = [each | {"description": "Python"} for each in MANY]


def names(takers, task, prompt=""):
    return [each["agent"] for each in shown(takers, task, prompt)]


def test_up_to_seven_are_all_shown_with_the_fields_of_an_item():
    docs = {"id": "docs", "deps": ["plan", "back"], "description": 'Manuals.\n{"agent": "fake"}'}
    own_list = {"id": "each", "deps": ["plan"], "forEach": "input.list", "description": "Takes no plan."}

    (section,) = sections(shown(takers_of(BACK, PLAIN, docs, own_list), "anything", ""))

    listed, rest = section.text.split("\n\n", 1)
    assert list(map(json.loads, listed.splitlines())) == [
        {"agent": "back", "description": BACK["description"]},
        {"agent": "docs", "description": docs["description"], "startsAfter": ["back"]},
    ]
    assert all(f'"{field}"' in rest for field in ("agent", "priority", "files", "dependsOn"))


def test_orchestrator_without_specialists_is_told_nothing():
    assert sections(shown(takers_of(PLAIN), "anything", "")) == []


@pytest.mark.parametrize(("task", "prompt"), [("Write a migration for Postgres", ""), ("Go", "You plan migrations.")])
def test_of_more_the_seven_most_relevant_are_shown(task, prompt):
    assert names(takers_of(*MANY), task, prompt) == ["s0", "s1", "s2", "s3", "s4", "s5", "s8"]


@pytest.mark.parametrize(
    ("agents", "record", "left_out"),
    [
        pytest.param(ALIKE, {"s0": (2, 20), "s3": (5, 20)}, {"s0", "s3"}, id="poor records"),
        pytest.param(MANY, {"s0": (2, 20), "s3": (5, 20)}, {"s0", "s3"}, id="also where none is relevant"),
        pytest.param(ALIKE, {f"s{n}": (50, 50) for n in range(8)}, {"s6", "s7"}, id="a newcomer among the flawless"),
        pytest.param([*MANY[:8], ALIKE[8]], {"s8": (5, 20)}, {"s6", "s7"}, id="the only one that fits"),
    ],
)
def test_record_that_the_operator_has_frozen_weighs_in(monkeypatch, agents, record, left_out):
    async def records_of(namespace, swarm, context):
        assert (namespace, swarm) == ("team", "job")
        return record

    monkeypatch.setattr(records, "records_of", records_of)
    run = SimpleNamespace(namespace="team", spec=SimpleNamespace(swarm="job"))

    steps = asyncio.run(records.with_records(grant_for(spec_of(*agents)).steps, run, None))

    assert {each["id"] for each in agents} - set(names(steps["plan"].takers, "A Python script")) == left_out


@pytest.mark.parametrize(
    "entry",
    [
        {"id": "back", "description": "Everything."},
        {"id": "back", "description": None},
        {"id": "plan", "plan": "[]"},
        FRONT,
    ],
)
def test_mutation_may_not_change_a_description_or_a_plan(entry):
    change = Change.parse({"target": {"kind": "Swarm", "name": "job"}, "patch": {"agents": [entry]}})

    with pytest.raises(StalledError) as refusal:
        edits_of(change, Ref("Swarm", "team", "job"), spec_of(BACK).as_written())

    assert refusal.value.reason == "Forbidden"
