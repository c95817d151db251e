"""Which of the workers' results about Tools stay in the store, and which advisories a signer has accepted."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from godotz.controllers.services import tool_collector
from godotz.tools.collection import KEPT_FOR
from godotz.tools.jobs import Jobs, Result
from godotz.tools.model import Description, Function, Lock
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.support.tools import advisory
from tests.unit.controllers.manifests import ONLY, gate, key, route, sandbox, swarm

DAY = timedelta(days=1)


class Tools:
    """Plays the worker, which would need a sandbox and a registry."""

    def __init__(self, operator, dump):
        self.operator, self.dump = operator, dump
        self.now = datetime.now(UTC)
        self._serial = 0
        self.publish(advisory("GHSA-0", "another"))
        operator.apply(signed(sandbox()))
        self.trust()

    def publish(self, record):
        (self.dump / f"{record['id']}.json").write_text(json.dumps(record))

    def trust(self, *digests, accept=()):
        self._serial += 1
        entries = [{"name": "tool", "digest": digest, "accept": list(accept)} for digest in digests]
        advisories = {"source": self.dump.as_uri()}
        self.operator.apply(signed(gate(self._serial, trustedTools=entries, advisories=advisories)))
        self.inspect()

    def apply(self, version):
        """Returns its digest."""
        self.operator.apply(manifest("Tool", "tool", {"npm": f"counter@{version}"}, NAMESPACE))
        self.inspect()
        return self.operator.get("Tool", "tool")["status"]["digest"]

    def inspect(self):
        while self.operator.temporal.inspections:
            self.operator.run(self._answer(self.operator.temporal.inspections.pop()))
            self.operator.restart()

    async def _answer(self, job):
        jobs = Jobs(self.operator.backends.store)
        if request := await jobs.request(job, self.operator.backends.seal):
            source = request.source
            lock = source and Lock(source=source, packages=[source.package], file="", digest=str(source.package))
            description = Description(functions=[Function(name="count", description="", parameters={})], denials={})
            await jobs.put_result(job, Result(lock=lock, description=description, gate_serial=request.gate_serial))

    def collect(self, after=timedelta()):
        """Returns the steps of the jobs that are left."""
        self.now += after
        self.operator.run(tool_collector.collect(self.operator.context, self.now))
        paths = self.operator.run(self.operator.backends.store.paths("tools"))
        return sorted(path.removeprefix("tools/").partition("-")[0] for path in paths if path.endswith("result.json"))

    def left_in_the_end(self):
        self.collect()
        return self.collect(after=KEPT_FOR + DAY)


ALL = ["describe", "examine", "resolve"]


@pytest.fixture
def tools(operator, tmp_path):
    (tmp_path / "dump").mkdir()
    return Tools(operator, tmp_path / "dump")


@pytest.fixture
def digest(tools, operator):
    tools.trust(digest := tools.apply("1.0.0"))
    operator.expect("Tool", "tool", "Approved")
    return digest


def test_results_stay_for_as_long_as_their_tool_and_a_month_more(tools, operator, digest):
    assert tools.left_in_the_end() == ALL

    operator.delete("Tool", "tool")
    tools.trust()

    assert [tools.collect(), tools.collect(after=KEPT_FOR - DAY), tools.collect(after=2 * DAY)] == [ALL, ALL, []]


def test_earlier_version_goes_and_the_present_one_is_not_inspected_again(tools, operator, digest):
    tools.trust(tools.apply("2.0.0"))
    assert tools.collect() == sorted(ALL * 2)

    assert tools.left_in_the_end() == ALL

    operator.restart()
    operator.expect("Tool", "tool", "Approved")
    assert operator.temporal.inspections == []


def test_lock_stays_while_the_gate_trusts_its_digest(tools, operator, digest):
    tools.collect()
    operator.delete("Tool", "tool")

    assert tools.left_in_the_end() == ["resolve"]


def test_verdict_goes_with_its_tool_and_the_pins_stay(tools, operator, digest):
    def records_left():
        tools.collect()
        names = [ref.name for ref in operator.context.objects.refs("ConfigMap")]
        return [name.partition("-")[0] for name in names if "-tool-tool-" in name]

    assert records_left() == ["pins", "verdict"]
    operator.delete("Tool", "tool")
    assert records_left() == ["pins"]

    tools.apply("1.0.0")
    operator.expect("Tool", "tool", "Approved")


def test_tool_that_comes_back_gets_a_new_month(tools, operator, digest):
    operator.delete("Tool", "tool")
    tools.collect()
    tools.apply("1.0.0")

    assert tools.collect(after=KEPT_FOR + DAY) == ALL
    operator.delete("Tool", "tool")
    assert tools.collect(after=DAY) == ALL


def test_tool_that_cannot_read_its_advisories_keeps_its_results(tools, operator, digest):
    (tools.dump / "GHSA-0.json").unlink()
    operator.restart()
    operator.expect("Tool", "tool", "AdvisoriesUnavailable")

    assert tools.left_in_the_end() == ALL


def start_run(operator):
    operator.apply(route(), key(), swarm(ONLY | {"tools": ["tool"]}, sandbox="default"))
    operator.expect("SwarmRun", "job-1", "Running")


def test_run_in_flight_keeps_the_descriptions_that_it_was_granted(tools, operator, digest):
    start_run(operator)
    tools.collect()
    tools.trust(digest, tools.apply("2.0.0"))

    assert tools.left_in_the_end() == ["describe", "describe", "examine", "resolve", "resolve"]

    operator.end("job-1")
    assert tools.collect() == ["describe", "examine", "resolve", "resolve"]


def test_accepted_advisory_that_gets_a_cve_number_blocks_neither_the_tool_nor_its_run(tools, operator, digest):
    tools.publish(advisory("GHSA-1", "counter"))
    operator.restart()
    operator.expect("Tool", "tool", "Vulnerable", "GHSA-1")
    tools.trust(digest, accept=["GHSA-1"])

    tools.publish(advisory("GHSA-1", "counter", aliases=["CVE-1"]))
    operator.restart()

    operator.expect("Tool", "tool", "Approved")
    operator.expect("Tool", "tool", "Passed", "Noted: CVE-1", "Scanned")
    start_run(operator)
