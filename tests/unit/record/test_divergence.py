"""The warning for a manifest that brings back what was rolled back."""

from godotz.evolution import divergence
from tests.support.cluster import manifest
from tests.unit.controllers.manifests import config_map, swarm, table


def mutation(reason, version=1, kind="Swarm", field="agents.only.prompt"):
    ready = {"type": "Ready", "status": "True", "reason": reason, "message": "", "lastTransitionTime": ""}
    report = {"changes": [{"field": field, "before": "Old.", "after": "Do it."}]}
    status = {"version": version, "conditions": [ready], "report": report}
    return manifest("Mutation", f"m{version}", {"target": {"kind": kind, "name": "job"}}, "team", status=status)


@table(
    ("planned", "mutations", "warnings"),
    {
        "rolled back": (swarm(), [mutation("RolledBack")], 1),
        "another prompt": (swarm({"id": "only", "prompt": "Mine."}), [mutation("Regressed")], 0),
        "overridden": (swarm(), [mutation("Overridden")], 0),
        "promoted again": (swarm(), [mutation("Promoted", 2), mutation("RolledBack")], 0),
        "key with a dot": (
            config_map("job", **{"a.md": "Do it."}),
            [mutation("Regressed", 1, "ConfigMap", "data.a.md")],
            1,
        ),
    },
)
def test_value_that_a_rollback_would_override_is_warned_of(planned, mutations, warnings):
    assert len(divergence.revived(planned, mutations)) == warnings
