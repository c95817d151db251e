"""Which finished runs stay."""

from datetime import UTC, datetime, timedelta

from godotz.api import Swarm
from godotz.api.base import Ref
from godotz.controllers.shared.retention import fair_sample
from godotz.controllers.shared.runs import live_runs
from godotz.evolution.overlay import Overlay, Promotion
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE
from tests.unit.controllers.manifests import ONLY, key, route, run, stored_as, swarm, table, template

PHASES = {"S": "Succeeded", "F": "Failed", "C": "Cancelled"}
AT_ONCE = {"ttlSecondsAfterFinished": 0}


def with_history(operator, outcomes, **limits):
    operator.apply(route(), key())
    for number, outcome in enumerate(outcomes, 1):
        operator.apply(swarm(input={"round": number}, **limits))
        operator.end(f"job-{number}", PHASES[outcome])


def look_again(operator, name):
    operator.context.wake(Ref("SwarmRun", NAMESPACE, name))
    operator.settle()


@table(
    ("outcomes", "limits", "kept"),
    {
        "failure outlives successes": ("FSSS", {"historyLimit": 1}, [1, 4]),
        "as many failures as before": ("FFFF", {"historyLimit": 3}, [2, 3, 4]),
        "own limit": ("FFFS", {"historyLimit": 1, "failedRunsHistoryLimit": 2}, [2, 3, 4]),
        "cancelled runs displace no failure": ("FCC", {"historyLimit": 1}, [1, 3]),
        "lifetime is not for its own": ("SS", AT_ONCE, [1, 2]),
    },
)
def test_failed_runs_are_counted_apart(operator, outcomes, limits, kept):
    with_history(operator, outcomes, **limits)
    assert operator.names("SwarmRun") == [f"job-{number}" for number in kept]


def test_editing_the_limits_starts_no_run(operator):
    operator.apply(route(), key(), swarm())
    operator.apply(swarm(failedRunsHistoryLimit=3, ttlSecondsAfterFinished=60))
    assert operator.names("SwarmRun") == ["job-1"]


def test_old_failures_do_not_count_against_a_promotion(operator):
    with_history(operator, "FFSS", historyLimit=2)
    job = Swarm.parse(operator.get("Swarm", "job"))
    assert [each.name for each in fair_sample(job, live_runs(job, operator.context))] == ["job-3", "job-4"]


def from_git(resource):
    return resource | {"metadata": resource["metadata"] | {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}}


@table(
    ("objects", "kept"),
    {
        "no lifetime": ([template(), run()], ["mine"]),
        "its own": ([template(), run(**AT_ONCE)], []),
        "the Swarm's": ([template(**AT_ONCE), run()], []),
        "its own comes first": ([template(**AT_ONCE), run(ttlSecondsAfterFinished=2**31 - 1)], ["mine"]),
        "of a file": ([run(inline=template(**AT_ONCE)["spec"])], []),
        "git would create it again": ([template(**AT_ONCE), from_git(run())], ["mine"]),
    },
)
def test_run_started_by_hand_is_deleted_when_its_lifetime_is_over(operator, objects, kept):
    operator.apply(route(), key(), *objects)
    assert operator.names("SwarmRun") == ["mine"]

    operator.end("mine")
    look_again(operator, "mine")

    assert operator.names("SwarmRun") == kept


def test_run_stays_until_its_retry_has_ended(operator):
    operator.apply(route(), key(), template(), run())
    operator.end("mine", "Failed")
    operator.apply(run("again", retryOf="mine"))

    operator.apply(template(**AT_ONCE))
    assert operator.names("SwarmRun") == ["again", "mine"]

    operator.end("again")
    operator.until(lambda: operator.names("SwarmRun") == [])


def test_run_remembers_a_retry_that_has_expired(operator):
    operator.apply(route(), key(), template(), run())
    operator.end("mine", "Failed")
    operator.apply(run("again", retryOf="mine", **AT_ONCE))

    operator.end("again")
    look_again(operator, "again")

    assert operator.get("SwarmRun", "mine")["metadata"]["annotations"] == {"godotz.ai/retried-by": "again"}


def test_run_stays_while_it_may_roll_a_promotion_back(operator):
    mutation = Ref("Mutation", NAMESPACE, "better")
    at = datetime.now(UTC) - timedelta(hours=2)
    fields = {"uid": "u", "patch": "p", "at": at, "edits": [], "live": [], "approvers": [], "summary": ""}
    overlay = Overlay(about=Ref.of(swarm()), promotions=[Promotion(version=1, mutation=mutation, **fields)])
    change = {"target": {"kind": "Swarm", "name": "job"}, "patch": {"agents": [ONLY]}}
    operator.apply(route(), key(), template(**AT_ONCE), stored_as(overlay), run())
    operator.apply(manifest("Mutation", "better", change, NAMESPACE))

    operator.end("mine", "Failed")
    look_again(operator, "mine")
    assert operator.names("SwarmRun") == ["mine"]

    operator.delete("Mutation", "better")
    assert operator.names("SwarmRun") == []
