"""A source applies a team's Alert, and never the cluster's."""

from tests.support.cluster import SYSTEM, manifest
from tests.support.in_process.reconciling import NAMESPACE

SPEC = {"webhookSecretRef": {"name": "chat"}}


def test_source_applies_an_alert_but_not_in_the_system_namespace(operator, source):
    ours = source(manifest("Alert", "chat", SPEC, NAMESPACE))
    ours.expect("Applied")
    operator.expect("Alert", "chat", "SecretNotFound")

    ours.sync(manifest("Alert", "chat", SPEC, SYSTEM))

    ours.expect("InvalidManifest", SYSTEM)
