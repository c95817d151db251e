"""A run's input against its Swarm's inputSchema."""

import json

import pytest
import typer

from godotz.api.swarm import SwarmSpec
from godotz.cli.swarm.run_input import checked_input
from godotz.swarm.spec.input_schema import InvalidInputError, completed, findings, input_findings

GOAL = {"type": "object", "required": ["goal"], "properties": {"goal": {"type": "string"}}}
CLOSED = GOAL | {"additionalProperties": False}
LIMITS = {"type": "object", "default": {}, "properties": {"tries": {"type": "integer", "default": 3}}}


def spec(schema, **fields):
    return SwarmSpec.parse({"agents": [{"id": "only"}], "inputSchema": schema} | fields)


def of(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("schema", "given", "filled"),
    [
        (of(a={"default": 1}, b={"default": 2}), {"b": None}, {"a": 1, "b": None}),
        (of(limits=LIMITS), {}, {"limits": {"tries": 3}}),
        (of(limits=of(tries={"default": 3})), {}, {}),
        (of(limits=of(tries={"default": 3})), {"limits": {}}, {"limits": {"tries": 3}}),
        (of(jobs={"items": LIMITS}), {"jobs": [{}, {"tries": 1}]}, {"jobs": [{"tries": 3}, {"tries": 1}]}),
        (of(limits={"$ref": "#/$defs/it"}) | {"$defs": {"it": LIMITS}}, {}, {"limits": {"tries": 3}}),
        ({"allOf": [{"required": ["a"]}, of(a={"default": 1})]}, {}, {"a": 1}),
        (of(a={"type": "string", "default": None}, b={"default": None}), {}, {"b": None}),
    ],
)
def test_defaults_are_filled_in(schema, given, filled):
    before = json.dumps([schema, given])

    assert completed(spec(schema), given) == filled
    assert json.dumps([schema, given]) == before


def test_runs_input_lies_over_the_swarms_and_that_over_the_defaults():
    schema = of(a={"default": "schema"}, b={"default": "schema"}, c={"default": "schema"})

    filled = completed(spec(schema, input={"b": "swarm", "c": "swarm"}), {"c": "run"})

    assert filled == {"a": "schema", "b": "swarm", "c": "run"}


def test_each_wrong_field_is_named_with_its_fix():
    schema = CLOSED | of(
        goal={"description": "What to fix"},
        tries={"type": "integer", "minimum": 1},
        tone={"enum": ["dry", "warm"]},
        repos={"items": {"type": "string"}},
    )

    with pytest.raises(InvalidInputError) as refusal:
        completed(spec(schema), {"gaol": "x", "tries": 0, "tone": "loud", "repos": ["a", 7]})

    assert sorted(refusal.value.message.splitlines()[1:]) == [
        "input.gaol: unknown field; did you mean 'goal'?",
        "input.goal: is required; add it (What to fix)",
        "input.repos[1]: expected text, found 7",
        "input.tone: 'loud' is not allowed; choose from: 'dry', 'warm'",
        "input.tries: 0 must be at least 1",
    ]


def test_alternatives_that_each_lack_a_key_are_named():
    schema = of(goal={"description": "What to fix"}) | {"anyOf": [{"required": ["goal"]}, {"required": ["a", "b"]}]}

    with pytest.raises(InvalidInputError, match=r"input: needs 'goal' \(What to fix\) or 'a' and 'b'; add one$"):
        completed(spec(schema), {})


def test_added_keys_are_checked_only_if_the_schema_names_them():
    given = {"goal": "win", "event": 7, "Round 2": "Go on."}
    trigger = {"subject": "ci"}

    assert completed(spec(CLOSED, trigger=trigger), given, ["Round 2"]) == given
    with pytest.raises(InvalidInputError, match=r"input\.event: expected a mapping"):
        completed(spec(of(event={"type": "object"}), trigger=trigger), given)
    with pytest.raises(InvalidInputError, match=r"input\.event: unknown field"):
        completed(spec(CLOSED), given, ["Round 2"])


def test_pattern_is_applied():
    with pytest.raises(InvalidInputError, match=r"input\.tag: 'x' must match the pattern '\^v'"):
        completed(spec(of(tag={"pattern": "^v"})), {"tag": "x"})


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "strin"}, "inputSchema: is not a usable JSON Schema"),
        (of(a={"pattern": "("}), "inputSchema: is not a usable JSON Schema"),
        (of(a={"$ref": "#/$defs/gone"}), "is not within the schema"),
        ({"$ref": "#"}, "leads back to itself"),
        (of(next={"$ref": "#", "default": {}}), "leads back to itself"),
        ({"type": "array"}, "inputSchema.type: a run's input is a mapping"),
        (of(n={"type": "integer", "default": "3"}), "inputSchema.properties.n.default: expected a whole number"),
        (of(limits=LIMITS | {"default": {"tries": "x"}}), "inputSchema.properties.limits.default.tries: expected"),
    ],
)
def test_schema_that_cannot_work_is_found(schema, words):
    (finding,) = findings(spec(schema))

    assert words in str(finding)


def test_field_that_is_named_default_is_no_default():
    assert list(findings(spec(of(default={"type": "string"}, limits=LIMITS)))) == []


@pytest.mark.parametrize(
    ("fields", "paths"),
    [
        ({}, []),
        ({"input": {"goal": "win"}}, []),
        ({"input": {"goal": 7}}, [("input", "goal")]),
        ({"input": {}}, [("input", "goal")]),
        ({"schedule": "@daily"}, [("input", "goal")]),
        ({"trigger": {"subject": "ci"}}, [("input", "goal")]),
        ({"trigger": {"subject": "ci"}, "inputSchema": {"required": ["event"]}}, []),
        (
            {"evaluation": {"cases": [{"input": each, "expect": {"exact": ""}} for each in ({"goal": "a"}, {})]}},
            [("evaluation", "cases", 1, "input", "goal")],
        ),
    ],
)
def test_input_in_the_spec_that_cannot_match_is_found(fields, paths):
    assert [finding.path for finding in input_findings(spec(GOAL, **fields))] == paths


@pytest.fixture
def typed(tmp_path):
    types = {name: {"type": name} for name in ("string", "integer", "number", "boolean", "array", "object")}
    schema = of(**types, level={"enum": [1, 2]}, either={"anyOf": [{"type": "integer"}, {"type": "null"}]})
    file = tmp_path / "job.yaml"
    written = spec(schema | {"required": ["string"]}).as_written()
    file.write_text(json.dumps({"version": "1", "name": "job"} | written))
    return lambda *entries: checked_input(str(file), entries, [], "team", is_dry_run=False)


def test_option_gets_the_type_that_the_schema_declares(typed):
    pairs = ["integer=3", "number=0.5", "boolean=false", 'array=["a=b"]', 'object={"a": 1}', "level=2", "either=null"]

    assert typed("string=007", *pairs, "other=1", '{"json": "a=b"}') == {
        "string": "007",
        "integer": 3,
        "number": 0.5,
        "boolean": False,
        "array": ["a=b"],
        "object": {"a": 1},
        "level": 2,
        "either": None,
        "other": "1",
        "json": "a=b",
    }


def test_wrong_option_is_reported_at_once(typed):
    with pytest.raises(InvalidInputError, match=r"input\.number: expected a number, found 'NaN'"):
        typed("string=a", "number=NaN")
    with pytest.raises(typer.BadParameter, match="write KEY=VALUE"):
        typed("goal")
