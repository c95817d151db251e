"""`omc key rotate`."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import gate, key, route, swarm, table


def token(operator):
    return operator.secret("default")["OPENAI_API_KEY"]


@table(
    ("option", "overlap"),
    {
        "the key's own": ("", timedelta(hours=1)),
        "given": ("--overlap 10m", timedelta(minutes=10)),
        "none": ("--overlap 0", timedelta()),
    },
)
def test_old_token_works_for_the_overlap(operator, omc, option, overlap):
    operator.apply(signed(gate(signedKinds=["VirtualKey"])), signed(key()), route(), swarm())
    old = token(operator)

    ends = json.loads(omc(f"key rotate default -n team {option} -o json"))["overlapEnds"]
    new = token(operator)
    operator.restart()

    issued_at = datetime.fromisoformat(
        operator.get("Secret", "default")["metadata"]["annotations"]["godotz.ai/issued-at"]
    )
    assert datetime.fromisoformat(ends) == issued_at.replace(microsecond=0) + overlap
    assert old != new == token(operator)
    assert operator.caller(new).key.id == "team/default"
    assert (operator.caller(old) != 401) == bool(overlap)
    operator.expect("VirtualKey", "default", "Issued")
    operator.expect("SwarmRun", "job-1", "Running")


def test_no_overlap_ends_an_earlier_one_too(operator, omc):
    operator.apply(key())
    tokens = []
    for overlap in ("1d", "0s"):
        tokens.append(token(operator))
        said = omc(f"key rotate default -n team --overlap {overlap}")

    assert "no longer works" in said
    assert list(map(operator.caller, tokens)) == [401, 401]


def test_deleting_the_secret_after_a_rotation_still_ends_the_token_at_once(operator, omc):
    operator.apply(key())
    omc("key rotate default -n team")
    old = token(operator)

    operator.delete("Secret", "default")

    assert operator.caller(old) == 401


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("defualt", "did you mean 'default'"), ("default --overlap soon", "not a duration"), ("default", "is not signed")],
)
def test_what_cannot_be_rotated_is_explained(operator, omc, arguments, words):
    operator.apply(signed(gate(signedKinds=["VirtualKey"])))
    operator.apply(key())

    assert words in omc(f"key rotate -n team {arguments}", 1)
