"""`omc swarm say`, and what the operator makes of `spec.instructions`."""

from unittest import mock

import pytest
from typer.testing import CliRunner

from godotz.api import SwarmRun
from godotz.api.swarmrun import LONGEST_INSTRUCTION, MOST_INSTRUCTIONS
from godotz.audit.spool import Spool
from godotz.cli.swarm import commands, instructions
from godotz.controllers.swarmrun import instructions as sealing
from godotz.errors import StalledError
from godotz.runs.instructions import recipient_in
from godotz.swarm.payloads import AgentState, Progress
from godotz.swarm.run.session_files import SessionFiles
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.unit.controllers.manifests import gate, key, route, run, sandbox, table, template
from tests.unit.controllers.sign_offs import refuse_dry_runs

CODER = {"id": "coder", "harness": "codex", "prompt": "Fix it."}


@pytest.fixture
def started(operator):
    operator.kube.user_name = mock.AsyncMock(return_value="carol")
    operator.temporal.require_workers = mock.AsyncMock()
    swarm = template(CODER, {"id": "plain", "prompt": "Do it."}, sandbox="default")
    operator.apply(route(), key(), signed(sandbox()), swarm, run())
    operator.advance("mine", progress=Progress([AgentState("coder", "Running")]))
    return operator


def say(operator, text, name="mine"):
    operator.run(instructions.answer_or_instruct(operator.kube, NAMESPACE, name, text))


def write(operator, **given):
    operator.patch("SwarmRun", "mine", {"spec": {"instructions": given}})
    return operator.get("SwarmRun", "mine")["status"].get("instructions")


def sealed(operator):
    files = SessionFiles(operator.backends.store, operator.files("mine").id)
    return [(each.text, each.actor) for each in operator.run(files.instructions(operator.backends.seal, []))]


def test_instructions_are_sealed_in_order_and_audited_with_who_said_them(started, capsys):
    say(started, "First.")
    refuse_dry_runs(started)
    say(started, "Second.", "job")

    expected = [("First.", "unverified:carol"), ("Second.", "carol")]
    events, _ = started.run(Spool(started.backends.store, started.backends.seal).waiting())
    assert sealed(started) == sorted((each.details["text"], each.actor) for each in events) == expected
    assert capsys.readouterr().out.startswith("coder in mine gets the instruction before its next model call.")


def test_accepted_instruction_stands_whatever_becomes_of_the_spec(started):
    write(started, **{"../grant": {"agent": "coder", "text": "One."}})
    write(started, **{"../grant": {"text": "Two."}})
    started.restart()

    assert sealed(started) == [("One.", "")]


def test_operator_refuses_another_agent_and_more_than_the_limit(started):
    (wrong,) = write(started, a={"agent": "plain", "text": "x"})
    many = [str(number) for number in range(MOST_INSTRUCTIONS)]
    write(started, a=None, **{id_: {"agent": "coder", "text": "x"} for id_ in many})
    with pytest.raises(StalledError, match="takes no more"):
        say(started, "x")
    (further,) = write(started, **dict.fromkeys(many), b={"agent": "coder", "text": "x"})

    assert "no agent 'plain' with a harness" in wrong["objection"]
    assert (further["accepted"], len(sealed(started))) == (False, MOST_INSTRUCTIONS)


def test_trial_takes_no_instruction(started, monkeypatch):
    monkeypatch.setattr(sealing, "is_trial", lambda *_: True)

    with pytest.raises(StalledError, match="would change its score"):
        say(started, "The answer is 42.")
    assert sealed(started) == []


def test_signed_run_takes_an_instruction_only_with_a_new_signature(started):
    started.apply(signed(gate(signedKinds=["SwarmRun"])), signed(run(serial=1)))
    given = {"a": {"agent": "coder", "text": "Signed."}}

    with pytest.raises(StalledError, match="omc sign"):
        say(started, "Unsigned.")
    write(started, **given)
    assert sealed(started) == []
    started.apply(signed(run(serial=2, instructions=given)))
    assert sealed(started) == [("Signed.", "")]


def test_run_that_has_ended_is_not_written_to(started):
    started.end("mine", "Failed")

    with pytest.raises(StalledError, match="mine has already ended: Failed"):
        say(started, "Too late.")
    assert "instructions" not in started.get("SwarmRun", "mine")["spec"]


def with_coders(name, parent=None, **phases):
    agents = [{"id": id_, "phase": phase, "harness": "codex"} for id_, phase in phases.items()]
    return SwarmRun.parse(run(name, parent=parent) | {"status": {"phase": "Running", "agents": [{"id": "x"}, *agents]}})


@table(
    ("own", "of_child", "agent", "outcome"),
    {
        "the one at work": ({"a": "Succeeded", "b": "Running", "c": "Pending"}, {}, None, "b in top"),
        "one that has yet to start": ({"a": "Running", "b": "Pending"}, {}, "b", "b in top"),
        "a child's": ({}, {"a": "Running"}, None, "a in child"),
        "the run's own": ({"a": "Running"}, {"a": "Running"}, "a", "a in top"),
        "several": ({"a": "Running"}, {"b": "Running"}, None, "Name one: top --agent a, child --agent b"),
        "finished": ({"a": "Succeeded", "b": "Running"}, {}, "a", "a in top has already finished: Succeeded"),
        "no harness": ({"a": "Running"}, {}, "x", "no agent 'x' with a harness; choose from: a"),
        "none": ({}, {}, None, "top has no agent with a harness"),
    },
)
def test_who_is_meant(own, of_child, agent, outcome):
    children = [with_coders("child", "top", **of_child), with_coders("other", "another", z="Running")]
    try:
        found = str(recipient_in(with_coders("top", **own), children, agent))
    except StalledError as error:
        found = error.message

    assert outcome in found


@pytest.mark.parametrize(
    ("text", "words"), [(" \n", "is empty"), ("é" * (LONGEST_INSTRUCTION + 1), "is longer")], ids=["empty", "long"]
)
def test_text_is_checked_before_a_cluster_is_asked(text, words, monkeypatch):
    monkeypatch.setattr(commands, "with_cluster", pytest.fail)

    result = CliRunner().invoke(commands.swarm, ["say", "mine"], input=text)

    assert (result.exit_code, words in result.output) == (2, True)
