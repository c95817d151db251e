import pytest

from godotz.swarm.payloads import ReviewGroup
from godotz.swarm.workflow.state import Candidate
from godotz.swarm.workflow.tries.ranking import choose

GROUP = ReviewGroup(["writer"], ["lint", "tests"], ["a", "b", "c"], 2, None, None, 2)


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"tests": 0, "a": 1}, {"tests": 1, "a": 0}),
        ({"lint": 0, "tests": 0}, {"lint": 1, "tests": 0}),
        ({"tests": None}, {"tests": 0.7}),
        ({"tests": 0.8}, {"tests": 0.9}),
        ({"a": 1, "b": None, "c": None}, {"a": 0.7, "b": 0.7, "c": 0}),
        ({"a": 1, "b": 0.7, "c": 0.7}, {"a": 0.8, "b": 0.8, "c": 0.1}),
        ({"a": 0.8, "b": 0.8, "c": 0.1}, {"a": 0.8, "b": 0.8, "c": 0.2}),
    ],
)
def test_verifiers_count_before_the_quorum_and_that_before_the_scores(worse, better):
    assert choose([Candidate(scores=worse), Candidate(scores=better)], GROUP).candidate == 2


def test_same_outputs_with_other_edits_are_another_result():
    candidates = [Candidate([patch], outputs_hash="done") for patch in "abb"]

    choice = choose(candidates, GROUP)

    assert (choice.candidate, choice.patches) == (2, ["b"])
