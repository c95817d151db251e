"""Which acts lie between two states of an object, and whose they are."""

from datetime import UTC, datetime

from godotz.api.base import Ref
from godotz.audit import marks
from godotz.audit.actors import Actor
from godotz.audit.acts import acts_since, event_of
from godotz.audit.marks import Mark
from godotz.audit.settings import settings_of
from godotz.pausing.records import CLUSTER, Pause, scope_of
from godotz.trust.root import TRUST_ROOT
from tests.support.cluster import SYSTEM, manifest
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import gate, key, route, run, stored_as, swarm, table

ON = {"suspend": "true"}


def mark(**changes):
    return Mark(number=1, at=datetime.now(UTC), changes=changes)


@table(
    ("known", "marked", "now", "expected"),
    {
        "nothing": (ON, {}, ON, []),
        "no mark": ({}, {}, ON, [("true", None)]),
        "marked": ({}, {"a": mark(suspend=(None, "true"))}, ON, [("true", "a")]),
        "undone by another": ({}, {"a": mark(suspend=(None, "true"))}, {}, [("true", "a"), (None, None)]),
        "undoes another's": ({}, {"a": mark(suspend=("true", None))}, {}, [("true", None), (None, "a")]),
        "two settings": ({}, {"a": mark(threshold=(None, "2"))}, ON | {"threshold": "2"}, [("2", "a"), ("true", None)]),
    },
)
def test_mark_is_credited_with_its_own_change_only(known, marked, now, expected):
    assert [(act.after, act.mark) for act in acts_since(known, marked, now)] == expected


def told(ref, before, after):
    acts = acts_since(settings_of(before), {}, settings_of(after))
    events = [event_of(ref, "uid", number, act, Actor(), {}) for number, act in enumerate(acts)]
    return [(each.namespace, each.subject, each.outcome) for each in events]


def test_each_signer_and_setting_of_the_trust_root_has_its_entry(people):
    alice, bob, laptop = (people[name].line for name in ("alice", "bob", "laptop"))
    limited = alice.replace(" ", ' valid-before="20990101Z" ', 1)
    before = {"domain": "local", "allowed_signers": f"{alice}\n{bob}\n"}
    after = {"domain": "local", "threshold": "2", "allowed_signers": f"# {bob}\n{laptop}\nnonsense\n{limited}\n"}

    roots = (manifest("ConfigMap", TRUST_ROOT.name, namespace=SYSTEM, data=data) for data in (before, after))

    assert [each[1:] for each in told(TRUST_ROOT, *roots)] == [
        ("Signer/alice", "SignerChanged"),
        ("Signer/bob", "SignerRemoved"),
        ("Signer/laptop", "SignerAdded"),
        ("TrustRoot/threshold", "SettingChanged"),
    ]


@table(
    ("scope", "subject"),
    {"cluster": (CLUSTER, ("", "Cluster/all")), "namespace": (scope_of("team"), ("team", "Namespace/team"))},
)
def test_pause_is_lifted_by_a_resume_or_by_deleting_its_record(scope, subject):
    paused, resumed = (stored_as(Pause(about=scope, is_paused=each)) for each in (True, False))
    ref = Ref.of(paused)

    assert told(ref, None, paused) == [(*subject, "Paused")]
    assert told(ref, paused, resumed) == told(ref, paused, None) == [(*subject, "Resumed")]


def marked_run(operation="Update", manager="godotz-user:alice"):
    name = f"{marks.MARK_PREFIX}1"
    raw = run()
    fields = {"f:metadata": {"f:annotations": {f"f:{name}": {}}}}
    raw["metadata"]["annotations"] = {name: mark(run=(None, "true")).model_dump_json(), f"{name}0": "[" * 9999}
    raw["metadata"]["managedFields"] = [{"manager": manager, "operation": operation, "fieldsV1": fields}]
    return raw


@table(
    ("raw", "claimed_by"),
    {
        "no policy": (marked_run(), "alice"),
        "copied": (marked_run(manager="kubectl-create"), None),
        "repeated by an apply": (marked_run("Apply"), None),
    },
)
def test_name_that_nobody_vouches_for_is_no_actor(operator, raw, claimed_by):
    operator.apply(route(), key(), swarm(), raw)

    started = {each.subject: each for each in operator.backends.audit.pending.values() if each.kind == "run"}
    assert (started["SwarmRun/mine"].actor, started["SwarmRun/mine"].details.get("claimedBy")) == (
        "unknown",
        claimed_by,
    )
    assert started["SwarmRun/job-1"].actor == "Swarm/job"


def test_signers_are_not_credited_with_a_suspension_or_its_lifting(operator):
    operator.apply(signed(gate(signedKinds=["ModelRoute"])), signed(route(serial=1)))

    for suspend in (True, None):
        operator.patch("ModelRoute", "worker", {"spec": {"suspend": suspend}})

    about = [each for each in operator.backends.audit.pending.values() if each.subject == "ModelRoute/worker"]
    assert [(each.outcome, each.actor) for each in about] == [("Accepted", "alice")]
