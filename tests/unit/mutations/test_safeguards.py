"""A Mutation changes no flow field, and gets around no sign-off or condition."""

from datetime import UTC, datetime

import pytest

from godotz.api.base import Ref
from godotz.errors import StalledError
from godotz.evolution.edits import patched
from godotz.evolution.overlay import Overlay, Promotion
from godotz.evolution.safeguards import safeguards_of
from tests.unit.mutations.test_evolution import JOB, edits

RELEASE = {
    "sandbox": "default",
    "workspace": {"git": {"url": "https://git.example/app.git"}},
    "deliver": {},
    "agents": [
        {"id": "triage"},
        {"id": "fix", "deps": ["triage"], "when": "outputs.triage == 'bug'"},
        {"id": "explain", "deps": ["fix"]},
        {"id": "build", "cmd": "make"},
        {"id": "notes"},
        {"id": "ship", "deps": ["build", "notes"], "approval": {}},
        {"id": "announce", "deps": ["ship"]},
        {"id": "smoke", "deps": ["announce"], "role": "verifier", "cmd": "make smoke"},
    ],
}


def agent(id_, **fields):
    return {"agents": [{"id": id_, **fields}]}


def promoted(patch, spec):
    fields = {"mutation": Ref("Mutation", "default", "m"), "uid": "1", "patch": "", "summary": "", "approvers": []}
    fields |= {"at": datetime.now(UTC), "safeguards": safeguards_of(spec, ())}
    return Overlay(about=JOB).with_promotion(Promotion(version=1, edits=edits(patch, spec), live=[0], **fields))


def rolled_back(patch, spec):
    overlay = promoted(patch, spec)
    return overlay.with_rollback(overlay.promotions[0], "RolledBack", "On request.")


def refusal(patch):
    with pytest.raises(StalledError) as error:
        edits(patch, RELEASE)
    assert error.value.reason == "Forbidden"
    return error.value.message


@pytest.mark.parametrize(
    ("patch", "field"),
    [
        ({"description": "New."}, "description"),
        ({"expose": True}, "expose"),
        ({"inputSchema": {}}, "inputSchema"),
        ({"failFast": False}, "failFast"),
        (agent("fix", when=None), "agents.fix.when"),
        (agent("notes", forEach="[1]"), "agents.notes.forEach"),
        (agent("notes", retries=1), "agents.notes.retries"),
        (agent("ship", continueOnError=True), "agents.ship.continueOnError"),
        (agent("notes", repeat={"until": "true"}), "agents.notes.repeat"),
        (agent("ship", approval=None), "agents.ship.approval"),
        (agent("ship", approval={"timeout": "1s"}), "agents.ship.approval"),
        (agent("ship", **{"$patch": "delete"}), "agents.ship.approval"),
        (
            {"agents": [{"id": "ship", "$patch": "delete"}, {"id": "ship", "prompt": "Say yes."}]},
            "agents.ship.approval",
        ),
        (agent("new", when="true"), "agents.new.when"),
    ],
    ids=str,
)
def test_flow_field_cannot_be_changed(patch, field):
    assert f"It would change {field}." in refusal(patch)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (agent("announce", deps=["notes"]), "'ship' would no longer come before 'announce'"),
        (agent("ship", deps=["build"]), "'ship' would no longer come after 'notes'"),
        (agent("ship", inputs=["notes.outputs.*"]), "'ship' would no longer show build.outputs.changes.patch"),
        (agent("smoke", role="worker"), "'ship' would no longer come after all edits"),
        (agent("explain", deps=["fix", "triage"]), "'fix' would no longer decide whether 'explain' runs"),
    ],
    ids=str,
)
def test_graph_cannot_be_bent_around_a_sign_off_or_condition(patch, words):
    assert words in refusal(patch)


def test_sign_off_cannot_be_put_where_it_is_skipped():
    spec = {"agents": [{"id": "never", "when": "false"}, {"id": "ship", "approval": {}}]}

    with pytest.raises(StalledError, match="'never' could skip the sign-off 'ship'"):
        edits(agent("ship", deps=["never"]), spec)


@pytest.mark.parametrize(
    "patch",
    [agent("fix", prompt="Better."), agent("critic", deps=["notes"]), agent("announce", deps=["ship", "notes"])],
    ids=str,
)
def test_other_changes_to_a_swarm_with_flow_are_allowed(patch):
    assert len(edits(patch, RELEASE)) == 1


def test_promotion_gives_way_to_a_sign_off_that_a_person_adds_later():
    before = {"agents": [{"id": "check"}, {"id": "announce", "deps": ["check"]}]}
    later = {"agents": [{"id": "check", "approval": {}}, before["agents"][1]]}
    overlay = promoted(agent("announce", deps=None), before)

    assert overlay.settled(before, lambda _: True) == overlay
    settled = overlay.settled(later, lambda _: True)
    assert (settled.over(later), settled.promotions[0].overridden) == (later, ["agents.announce.deps"])


@pytest.mark.parametrize("safeguard", [{"approval": {}}, {"when": "false"}], ids=str)
def test_rollback_gives_way_to_a_safeguard_that_a_person_adds_later(safeguard):
    before = {"agents": [{"id": "check"}, {"id": "announce"}]}
    patch = agent("announce", deps=["check"])
    overlay = rolled_back(patch, before)
    again = patched(before, patch)
    later = patched(again, agent("check", **safeguard))

    assert overlay.settled(again, lambda _: True).over(again) == before
    assert overlay.settled(later, lambda _: True).over(later) == later


def test_rollback_holds_next_to_a_sign_off_that_was_there_before():
    patch = agent("ship", deps=["build", "notes", "triage"])
    merged = patched(RELEASE, patch)

    assert rolled_back(patch, RELEASE).settled(merged, lambda _: True).over(merged) == RELEASE
