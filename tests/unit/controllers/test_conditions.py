"""Which changes of a condition make an event."""

from godotz.api.base import Status
from godotz.controllers.runtime import conditions
from godotz.errors import StalledError, WaitingError
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE


def test_object_that_stalls_with_the_reason_that_it_waited_for_has_one_warning(operator):
    operator.apply(manifest("ConfigMap", "job", namespace=NAMESPACE))  # no controller reports on it meanwhile

    for outcome in (WaitingError, StalledError, StalledError):
        raw = operator.get("ConfigMap", "job")
        status = Status.parse(raw.get("status", {}))
        operator.run(conditions.report(raw, status, outcome("Blocked", "Not in force."), operator.context))

    assert operator.events("job") == [("Warning", "Blocked")]
