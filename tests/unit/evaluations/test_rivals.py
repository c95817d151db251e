"""Mutations of one target that are measured together. The test plays the workers."""

from datetime import UTC, datetime
from unittest.mock import AsyncMock

import pytest

from godotz.api.base import Ref
from godotz.api.mutation import CaseScores, Report
from godotz.api.securitygate import MutationPolicy
from godotz.errors import UnavailableError
from godotz.evolution import verdict
from godotz.evolution.answers import Answers
from godotz.evolution.edits import Edit
from godotz.evolution.overlay import Review
from godotz.evolution.rivals import Entrant, Standing, beaten_by
from godotz.swarm.payloads import Task
from godotz.swarm.run.records import Finished
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.unit.controllers.manifests import gate, key, route, stored_as, table, template

AGENTS = [{"id": "helper", "prompt": "Help."}, {"id": "writer", "prompt": "Write.", "deps": ["helper"]}]


class Bench:
    """A prompt such as `wins 3` gets the first three of the four cases right. The incumbent gets none."""

    def __init__(self, operator):
        self.operator = operator
        self.trials = []
        """The prompt of each that has ended, which is None for the incumbent."""

    def start(self, confidence=0.5, **policy):
        cases = [{"name": f"c{n}", "input": {}, "expect": {"exact": "right"}} for n in range(4)]
        policy = gate(mutations={"confidence": confidence, **policy})
        self.operator.apply(route(), key(), signed(policy), template(*AGENTS, evaluation={"cases": cases}))

    def propose(self, agent="writer", **prompts):
        spec = {"target": {"kind": "Swarm", "name": "job"}}
        patches = {name: {"agents": [{"id": agent, "prompt": text}]} for name, text in prompts.items()}
        self.operator.apply(
            *(manifest("Mutation", name, spec | {"patch": patches[name]}, NAMESPACE) for name in patches)
        )

    def under_way(self):
        runs = (self.operator.get("SwarmRun", name) for name in self.operator.names("SwarmRun"))
        return [run for run in runs if run["status"]["phase"] == "Running"]

    def end_batch(self):
        operator = self.operator
        for run in self.under_way():
            name, trial = run["metadata"]["name"], run["spec"]["trial"]
            prompt = trial["change"]["patch"]["agents"][0]["prompt"] if "change" in trial else None
            files = operator.files(name)
            is_right = prompt and trial["case"] < int(prompt.split()[1])
            digest = operator.run(files.put_file("right" if is_right else f"wrong by {prompt}"))
            operator.run(files.put_finished(Finished(task=Task("writer"), outputs={"output.md": digest})))
            operator.end(name)
            self.trials.append(prompt)

    def finish(self):
        while self.under_way():
            self.end_batch()

    def answers(self, name):
        return self.operator.run(Answers(self.operator.backends.store, Ref("Mutation", NAMESPACE, name)).all())


@pytest.fixture
def bench(operator):
    return Bench(operator)


def test_best_rival_is_offered_and_the_incumbent_is_run_once_across_a_restart(operator, bench):
    bench.start()
    bench.propose(good="wins 3", best="wins 4", poor="wins 0")
    bench.end_batch()
    operator.restart()
    bench.finish()

    report = operator.expect("Mutation", "best", "AwaitingApproval")["report"]
    assert sorted(report["rivals"]) == ["good", "poor"]
    assert [each["name"] for each in report["cases"]] == ["c0", "c1", "c2", "c3"]
    assert report["confidence"] == verdict.judge(Report.parse(report).cases, MutationPolicy(), 2).confidence
    for name, reason in (("good", "NotConfident"), ("poor", "NoImprovement")):
        assert operator.expect("Mutation", name, reason, "rival 'best' is offered")["report"]["beatenBy"] == "best"
    assert (bench.trials.count(None), len(bench.trials), operator.names("SwarmRun")) == (4, 16, [])
    assert [each.output for each in bench.answers("poor")] == ["wrong by None", "wrong by wins 0"] * 4


def test_loser_is_not_measured_again_after_the_winners_promotion(operator, bench, monkeypatch):
    no_temporal = AsyncMock(side_effect=UnavailableError("TemporalUnavailable", "Nothing is written back here."))
    monkeypatch.setattr(operator.temporal, "look_at", no_temporal)
    bench.start(minorChange=1)
    operator.apply(template(AGENTS[0], AGENTS[1] | {"prompt": "wins 0"}, **_evaluation(operator)))
    bench.propose(good="wins 3", best="wins 4")
    bench.finish()

    operator.expect("Mutation", "good", "Outperformed", "+0.750. Its rival 'best'")
    assert operator.expect("Swarm", "job", "Template")["promoted"][0]["after"] == "wins 4"
    assert len(bench.trials) == 12


def _evaluation(operator):
    return {"evaluation": operator.get("Swarm", "job")["spec"]["evaluation"]}


@pytest.mark.parametrize(("late", "winner", "loser"), [("wins 4", "late", "first"), ("wins 3 too", "first", "late")])
def test_late_rival_must_beat_the_offer_which_stands_meanwhile(operator, bench, late, winner, loser):
    bench.start()
    bench.propose(first="wins 3")
    bench.finish()
    offer = operator.expect("Mutation", "first", "AwaitingApproval")

    bench.propose(late=late)
    assert operator.expect("Mutation", "first", "AwaitingApproval") == offer
    bench.finish()

    operator.expect("Mutation", winner, "AwaitingApproval")
    operator.expect("Mutation", loser, "Outperformed", f"'{winner}'")
    assert bench.trials.count(None) == 4


def test_rival_takes_over_the_incumbent_from_one_that_is_deleted_which_still_counts(operator, bench):
    bench.start()
    bench.propose(first="wins 4")
    bench.propose(second="wins 4 too")
    bench.end_batch()

    operator.delete("Mutation", "first")
    bench.finish()

    assert operator.expect("Mutation", "second", "AwaitingApproval")["report"]["rivals"] == ["first"]
    assert (bench.trials.count(None), len(bench.answers("second")), bench.answers("first")) == (4, 8, [])


def test_edited_rival_is_measured_anew_and_counts_twice(operator, bench):
    bench.start()
    bench.propose(first="wins 4")
    bench.propose(second="wins 1")
    bench.end_batch()

    bench.propose(second="wins 2")
    bench.finish()

    assert operator.expect("Mutation", "first", "AwaitingApproval")["report"]["rivals"] == ["second", "second"]
    assert (bench.trials.count(None), bench.trials.count("wins 2")) == (4, 4)


def test_changes_of_other_fields_share_the_incumbent_and_are_no_rivals(operator, bench):
    bench.start()
    bench.propose(first="wins 4")
    bench.propose("helper", second="wins 3")
    bench.finish()

    for name in ("first", "second"):
        assert "rivals" not in operator.expect("Mutation", name, "AwaitingApproval")["report"]
    assert bench.trials.count(None) == 4


def test_rival_waits_if_the_cases_are_too_few_for_both(operator, bench):
    bench.start(confidence=0.9)
    bench.propose(first="wins 0")
    bench.propose(second="wins 4")
    operator.expect("Mutation", "second", "Queued", "4 cases cannot show a gain among 2 rivals")

    bench.finish()

    operator.expect("Mutation", "first", "NoImprovement")
    operator.expect("Mutation", "second", "AwaitingApproval")


def test_trials_that_a_restore_has_left_out_are_started_again(operator, bench):
    bench.start()
    bench.propose(only="wins 4")
    review = operator.context.objects.state(Review, Ref("Mutation", NAMESPACE, "only"))
    restored = review.measurements.model_copy(update={"started_by": "the uid in the backup"})
    operator.delete("Mutation", "only")
    bench.propose(only="wins 4")

    operator.apply(stored_as(review.model_copy(update={"uid": _uid(operator, "only"), "measurements": restored})))
    bench.finish()

    operator.expect("Mutation", "only", "AwaitingApproval")


def test_mutation_that_the_last_release_was_measuring_goes_on_alone_and_first(operator, bench):
    """That release kept its progress in Temporal, and the others of its target waited without a Review."""
    bench.start()
    bench.propose(begun="wins 3")
    bench.end_batch()
    review = operator.context.objects.state(Review, Ref("Mutation", NAMESPACE, "begun"))

    operator.apply(stored_as(review.model_copy(update={"entrants": [], "measurements": None})))
    bench.propose(behind="wins 4")

    operator.expect("Mutation", "behind", "Queued", "begun")
    bench.finish()
    assert "rivals" not in operator.expect("Mutation", "begun", "AwaitingApproval")["report"]
    assert sorted(bench.trials[:8], key=bool) == [None] * 4 + ["wins 3"] * 4
    assert (len(bench.trials), operator.get("Mutation", "behind")["status"]["phase"]) == (16, "AwaitingApproval")


def _uid(operator, name):
    return operator.get("Mutation", name)["metadata"]["uid"]


def test_answers_are_deleted_when_their_time_is_up(operator, bench):
    bench.start()
    bench.propose(only="wins 0")
    bench.finish()
    assert round(operator.seconds_to_next_look("Mutation", "only") / 86400) == 30
    review = operator.context.objects.state(Review, Ref("Mutation", NAMESPACE, "only"))

    operator.apply(stored_as(review.model_copy(update={"answers_until": datetime.now(UTC)})))

    assert bench.answers("only") == []
    assert len(operator.expect("Mutation", "only", "NoImprovement")["report"]["cases"]) == 4


def test_report_without_the_new_fields_is_signed_as_before():
    scores = {"swarm": "job", "case": 0, "heldOut": False, "incumbent": 0, "candidate": 1}
    report = Report(changes=[], cases=[CaseScores.parse(scores)])

    assert report.model_dump(exclude_none=True) == {"changes": [], "cases": [scores], "costUSD": 0}


@table(
    ("standings", "beaten"),
    {
        "a beaten one beats nobody": ({"x": 3, "xy": 2, "y": 1}, {"xy": "x"}),
        "the earlier wins a tie": ({"xy": 1, "x": 1, "y": 1}, {"x": "xy", "y": "xy"}),
        "one that has not passed beats nobody": ({"xy": None, "x": 1}, {"xy": "x"}),
    },
)
def test_only_an_offered_rival_beats_another(standings, beaten):
    """Each is named for the agents whose prompts it changes."""
    listed = []
    for name, gain in standings.items():
        edits = [Edit(path=("agents", agent, "prompt"), before="a", after="b") for agent in name]
        entrant = Entrant.after([each.entrant for each in listed], name, name, edits)
        listed.append(Standing(entrant, gain or 9, gain is not None))

    winners = {each.entrant.name: beaten_by(each.entrant, listed) for each in listed}

    assert {name: winner.name for name, winner in winners.items() if winner} == beaten
