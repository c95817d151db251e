"""Workers of other releases use the SDK's own converter, so ours must agree with it."""

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter

from godotz.clients.temporal_payloads import DATA_CONVERTER
from godotz.fleet.rollout_workflow import RolloutPlan, Target
from godotz.swarm.payloads import AgentState, Failure, Flow, Node, Progress, Task, Turn, TurnResult, WorkflowPlan
from godotz.swarm.workflow.state import Checkpoint, Position, Start

OURS, THEIRS = DATA_CONVERTER.payload_converter, DataConverter.default.payload_converter
TASK = Task("worker", "planner", 3)
CHECKPOINT = Checkpoint(
    scores={"worker/0": [None, 0.5, -1.0]},
    positions={TASK.path: Position(Turn(TASK, 2, 60, [Task("critic")]), result=TurnResult(True, 0))},
)


@pytest.mark.parametrize(
    "value",
    [
        Start(2, checkpoint=CHECKPOINT),
        WorkflowPlan([Node("a", ["b"], [], 0, 1, 8, 600, flow=Flow(["b"], has_when=True))], float("inf")),
        Progress([AgentState("a", began=1.5)]),
        Failure(TASK, "ProviderError", "Größe \U0001f600, a NUL \0, and half a pair \ud83d"),
        RolloutPlan("fleet", "abc", "", [Target("node", "x86_64-linux", False)], 1, 1),
        *(None, True, 7, "text", b"bytes", {"waitsFor": "a provider"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_value_is_written_and_read_as_by_the_sdk(value):
    payloads = OURS.to_payloads([value])

    assert payloads == THEIRS.to_payloads([value])
    assert repr(OURS.from_payloads(payloads, [type(value)])) == repr(THEIRS.from_payloads(payloads, [type(value)]))


def test_missing_field_has_its_default_and_an_unknown_one_is_passed_over():
    payload = Payload(metadata={"encoding": b"json/plain"}, data=b'{"agent":"a","of_a_later_release":1}')

    assert OURS.from_payloads([payload], [Task]) == [Task("a")]
