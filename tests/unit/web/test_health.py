"""Nothing is green unless it is well."""

import pytest

from godotz.api.reasons import COMMON, OF_KIND, OTHER_CONDITIONS
from godotz.web.console.allowances import allowances_of, scarce
from godotz.web.console.health import health_of
from godotz.web.console.objects import Found, listing

WELL = {
    *("Verified", "Converged", "Deployed", "Enrolled", "Listed", "Serving", "Issued", "Watching", "Approved"),
    *("Confirmed", "Triggered", "Template", "Scheduled", "Listening", "Succeeded", "Promoted", "Merged", "Applied"),
    *("WriteBackOnly", "Available"),
}
QUOTA = {"usd": 5, "isDefault": False, "spentUSD": 5, "remainingUSD": 0}


def observed(kind, reason, state="Ready", name="it", annotations=None, spec=None, conditions=None, **status):
    holding = {"Ready": state == "Ready"} | ({} if state == "Ready" else {state: True})
    listed = [(type_, holds, reason) for type_, holds in holding.items()]
    listed += [(type_, holds, type_) for type_, holds in (conditions or {}).items()]
    status["conditions"] = [
        {
            "type": type_,
            "status": str(holds),
            "reason": why,
            "message": f"{why}. Run: rm -r /",
            "lastTransitionTime": "",
        }
        for type_, holds, why in listed
    ]
    metadata = {"name": name, "namespace": "team", "generation": 1, "annotations": annotations or {}}
    return {"kind": kind, "metadata": metadata, "spec": spec or {}, "status": {"observedGeneration": 1} | status}


def swarm(phase, reason="Triggered", name="it"):
    ended = {"LastRunSucceeded": phase == "Succeeded"} if phase != "Running" else {}
    return observed("Swarm", reason, name=name, conditions=ended, lastRun={"name": "it-1", "phase": phase})


@pytest.mark.parametrize(
    ("raw", "level", "reason"),
    [
        (swarm("Succeeded"), "ok", "Triggered"),
        (swarm("Failed"), "failed", "LastRunFailed"),
        (swarm("Failed", "Paused"), "failed", "LastRunFailed"),
        (swarm("Cancelled"), "inactive", "LastRunCancelled"),
        (swarm("Running"), "progressing", "Running"),
        (observed("Swarm", "Triggered", conditions={"InSync": False}), "warning", "InSync"),
        (observed("Swarm", "Triggered", observedGeneration=0), "progressing", "Pending"),
        (observed("Swarm", "RouteNotFound", "Reconciling"), "warning", "RouteNotFound"),
        (observed("VirtualKey", "Suspended", conditions={"BudgetLow": True}), "inactive", "Suspended"),
        (observed("VirtualKey", "Issued", conditions={"BudgetLow": True}), "warning", "BudgetLow"),
        (observed("VirtualKey", "Issued", conditions={"QuotaExhausted": True}), "failed", "QuotaExhausted"),
        (observed("VirtualKey", "Issued", conditions={"FromALaterRelease": True}), "warning", "FromALaterRelease"),
        (observed("Sandbox", "Revoked", conditions={"NoSandbox": True}), "inactive", "Revoked"),
        (observed("FleetNode", "Deployed", conditions={"Healthy": False}), "failed", "Healthy"),
        (observed("Fleet", "Converged", revision="abc", nodes=3, upToDate=2), "warning", "NodesBehind"),
        (observed("Mutation", "NoImprovement", phase="Rejected"), "inactive", "NoImprovement"),
        (observed("SwarmRun", "Failed", phase="Failed"), "failed", "Failed"),
        (
            observed("SwarmRun", "Cancelled", phase="Cancelled", conditions={"Succeeded": False}),
            "inactive",
            "Cancelled",
        ),
        (
            observed("SwarmRun", "Succeeded", phase="Succeeded", agents=[{"id": "a", "failed": 1}]),
            "warning",
            "PartlyFailed",
        ),
        (observed("SwarmRun", "Paused", spec={"suspend": True}), "warning", "Paused"),
        ({"kind": "Tool", "metadata": {"name": "new"}, "spec": {}}, "progressing", "Pending"),
    ],
)
def test_health(raw, level, reason):
    health = health_of(raw)

    assert (health.level, health.reason, health.command) == (level, reason, None)


def test_only_the_reasons_of_a_well_object_are_green():
    green = set()
    for kind, reasons in OF_KIND.items():
        for reason, (state, meaning) in (COMMON | reasons).items():
            word = meaning.partition(":")[0].replace("Rolled back", "RolledBack")
            phase = word if word in ("Rejected", "Inconclusive", "RolledBack") else reason
            if health_of(observed(kind, reason, state.split()[0], phase=phase)).level == "ok":
                green.add(reason)

    assert green == WELL


def test_no_documented_warning_leaves_an_object_green():
    for kind, conditions in OTHER_CONDITIONS.items():
        for type_ in conditions:
            assert health_of(observed(kind, "Serving", conditions={type_: type_ != "InSync"})).level != "ok"


@pytest.mark.parametrize(
    ("raw", "command"),
    [
        (observed("Sandbox", "Unsigned", "Stalled"), "omc sign FILE --key KEY"),
        (
            observed("Sandbox", "BadSignature", "Stalled", annotations={"godotz.ai/origin": "a; b.yaml:3"}),
            "omc sign 'a; b.yaml' --key KEY",
        ),
        (observed("VirtualKey", "LedgerLost", "Stalled"), "omc ledger accept"),
        (observed("Mutation", "AwaitingApproval"), "omc mutation approve it -n team --key KEY"),
    ],
)
def test_command_is_exact_and_never_from_a_message(raw, command):
    assert health_of(raw).command == command


def test_spent_quota_is_told_once_and_the_budget_is_the_one_in_force():
    figures = {"budget": {"usd": 500}, "spentUSD": 0, "remainingUSD": 0, "quota": QUOTA}
    edited = {"budget": {"usd": 5}}
    keys = [
        observed("VirtualKey", "Issued", name=name, spec=edited, conditions={"QuotaExhausted": True}, **figures)
        for name in ("a", "b")
    ]

    shown = [(each.kind, each.usd, each.remaining_usd, each.health.reason) for each in allowances_of(keys)]

    assert shown == [("quota", 5, 0, "QuotaExhausted"), *[("budget", 500, 0, "QuotaExhausted")] * 2]
    assert [each.kind for each in scarce(keys)] == ["quota"]


def test_list_of_200_is_searched_and_paged_with_the_worst_first():
    swarms = [swarm("Failed" if number == 150 else "Succeeded", name=f"job-{number:03}") for number in range(200)]
    found = Found("cluster", [(raw, health_of(raw)) for raw in swarms])

    def names(search="", level=None, window=slice(2)):
        page = listing(found, search, level, window)
        return [row.name for row in page.items], page.total

    assert names() == (["job-150", "job-000"], 200)
    assert names("JOB-15 succeeded", "ok", slice(8, 10)) == (["job-159"], 9)
    assert listing(found, "", "failed", slice(1)).levels == {"ok": 199, "failed": 1}
