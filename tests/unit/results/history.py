"""Entries of finished runs, as the operator puts them in the audit trail."""

from datetime import datetime

from godotz.audit.events import Event
from tests.support.cluster import unique


def result(*lines, swarm="fix", day=1, namespace="default", above=(), **details):
    name = unique(swarm)
    return Event(
        id=name,
        kind="result",
        outcome="Accepted",
        at=datetime.fromisoformat(f"2030-01-{day:02}T12:00Z"),
        namespace=namespace,
        subject=f"SwarmRun/{name}",
        lineage=[(f"{namespace}/{each}/uid", "") for each in (name, *above)],
        details={"swarm": swarm, "lines": [{"work": "reviewed", "tries": 1} | line for line in lines]} | details,
    )


def pull_request(url, state, day, swarm="fix"):
    details = {"swarm": swarm, "url": url, "state": state}
    fields = {"at": datetime.fromisoformat(f"2030-01-{day:02}T13:00Z"), "namespace": "default", "details": details}
    return Event(id=unique("pull"), kind="pull-request", outcome=state, subject=f"Swarm/{swarm}", **fields)


def coder(route, **figures):
    return {"agent": "coder", "harness": "codex", "route": route, "model": f"openai/{route}"} | figures


HISTORY = [
    result({"accepted": 1, "usd": 1, "seconds": 60}, coder("cheap", accepted=1, usd=1, seconds=50), pullRequest="/1"),
    result(
        {"accepted": 1, "usd": 7, "seconds": 240},
        coder("cheap", escalated=1, usd=1, seconds=50),
        coder("dear", accepted=1, usd=6, seconds=100),
        day=2,
        pullRequest="/2",
    ),
    result({"accepted": 1, "usd": 1, "seconds": 60}, coder("cheap", accepted=1, usd=1), day=3, pullRequest="/3"),
    result({"stopped": 1, "usd": 1}, coder("cheap", stopped=1, usd=1, seconds=20), day=4),
    result({"failed": 1, "work": "unreviewed"}, coder("cheap", failed=1, work="unreviewed"), namespace="other"),
    pull_request("/1", "closed", day=2),
    pull_request("/1", "merged", day=9),
    pull_request("/2", "open", day=2),
    pull_request("/2", "closed", day=9),
    pull_request("/3", "closed", day=9, swarm="another"),
]
