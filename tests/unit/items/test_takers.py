"""Who takes an item, and which values of its fields are wrong."""

import pytest

from godotz.swarm.prompting.outputs import InvalidReply
from tests.unit.items.teams import BACK, FRONT, PLAIN, assigned, spec_of

SLICES = [{"id": f"w{number}", "deps": ["plan"], "slice": number} for number in (0, 1)]
DOCS = {"id": "docs", "deps": ["plan", "back"], "description": "Manuals."}
TO_BOTH = [{"agent": "back"}, {"agent": "front"}]


@pytest.mark.parametrize(
    ("agents", "items", "takers"),
    [
        pytest.param([BACK, FRONT], TO_BOTH, ["back", "front"], id="named"),
        pytest.param(
            [BACK, FRONT],
            ["Style the login page", {"task": "Tune the SQL query", "agent": None}, {"agent": ""}, 7],
            ["front", "back", "back", "back"],
            id="unnamed go to the most alike, or else the first",
        ),
        pytest.param([BACK | {"when": "input.go"}, FRONT], ["SQL"], ["front"], id="not to one that may be skipped"),
        pytest.param([BACK | {"when": "input.go"}], ["SQL"], ["back"], id="unless it is the only one"),
        pytest.param(
            [BACK, PLAIN], ["SQL", {"agent": "back"}, {"agent": "plain"}], ["plain", "back", "plain"], id="generalist"
        ),
        pytest.param(
            [BACK, *SLICES], [1, 2, {"agent": "back"}, {"agent": "w0"}], ["w0", "w1", "back", "w0"], id="slices"
        ),
        pytest.param(
            [each | {"description": "Anything."} for each in SLICES],
            [1, 2, 3],
            ["w0", "w1", "w0"],
            id="described slices",
        ),
        pytest.param(
            [BACK, FRONT, PLAIN | {"deps": ["plan", "back"]}],
            [*TO_BOTH, "SQL"],
            ["back plain", "front", "back plain"],
            id="a later stage follows its specialist",
        ),
        pytest.param(
            [PLAIN, BACK | {"deps": ["plan", "plain"]}, FRONT], TO_BOTH, ["back plain", "front"], id="an earlier stage"
        ),
        pytest.param(
            [BACK, DOCS], [{"agent": "back"}, {"agent": "docs"}], ["back", "docs"], id="a specialist is no stage"
        ),
        pytest.param(
            [PLAIN, PLAIN | {"id": "other"}],
            [{"agent": "other"}, {"agent": "Mozilla/5.0"}, "x"],
            ["other", "plain other", "plain other"],
            id="without descriptions",
        ),
    ],
)
def test_item_goes_to(agents, items, takers):
    assignment = assigned(items, *agents)

    assert [" ".join(assignment.takers_of(place)) for place in range(len(items))] == takers


WRONG = [
    (
        {"id": "db", "agent": "bakc"},
        """Work item "db" has "agent": "bakc", which takes no work items; did you mean 'back'?""",
    ),
    ({"agent": "Mozilla/5.0"}, 'Work item number 2 has "agent": "Mozilla/5.0"'),
    ({"agent": "plan"}, "takes no work items"),
    ({"agent": ["back"]}, "takes no work items"),
    ({"priority": "high"}, '"priority": "high", which is no number'),
    ({"priority": True}, "is no number"),
    ({"files": 3}, '"files": 3, which is no list of paths'),
    ({"files": [{"path": "a.py"}]}, "is no list of paths"),
]


@pytest.mark.parametrize(("item", "complaint"), WRONG)
def test_wrong_value_is_sent_back_where_there_are_specialists_and_is_data_elsewhere(item, complaint):
    with pytest.raises(InvalidReply) as raised:
        assigned(["fine", item], BACK, FRONT)

    assert complaint in str(raised.value)
    assert assigned([item, item], PLAIN) is None


def test_item_must_name_its_agent_if_every_specialist_may_be_skipped():
    with pytest.raises(InvalidReply, match='number 1 has no "agent"'):
        assigned(["SQL"], BACK | {"when": "input.go"}, FRONT | {"when": "input.go"})


@pytest.mark.parametrize(
    "between",
    [[], [{"id": "critic", "deps": ["back"]}, {"id": "gate", "deps": ["critic"]}]],
    ids=["directly", "through a review"],
)
def test_item_cannot_depend_on_that_of_an_agent_that_starts_later(between):
    docs = DOCS | {"deps": ["plan", "gate" if between else "back"]}
    items = [{"id": "api", "agent": "back", "dependsOn": ["manual"]}, {"id": "manual", "agent": "docs"}]

    with pytest.raises(InvalidReply, match="would wait for ever") as raised:
        assigned(items, BACK, *between, docs)

    assert all(part in str(raised.value) for part in ('item "api"', 'item "manual"', "start of agent 'docs'"))


def test_without_specialists_such_a_list_runs_as_if_the_names_were_data():
    items = [{"agent": "plain", "dependsOn": ["b"]}, {"id": "b", "agent": "later"}]

    assert assigned(items, PLAIN, {"id": "later", "deps": ["plan", "plain"]}) is None


def test_turns_follow_dependencies_then_priority_and_the_order_of_agents():
    items = [
        {"agent": "docs", "priority": 9},
        {"agent": "back", "priority": 5, "dependsOn": ["base"]},
        {"agent": "back", "priority": -1, "id": "base"},
        {"agent": "back", "priority": 0.5},
    ]

    assignment = assigned([item | {"files": "a.py"} for item in items], BACK, DOCS)

    assert (assignment.ranks, assignment.turns) == ([0, 1, 3, 2], [[1], [2], [3], []])


def test_only_a_swarm_with_a_description_needs_newer_workers():
    assert (spec_of(BACK).needs_version_2, spec_of(PLAIN).needs_version_2) == (True, False)
