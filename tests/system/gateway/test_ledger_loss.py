"""A Redis that comes back without the ledger."""

import pytest

from godotz.ledger.checkpoints import LEDGER, Checkpoint
from tests.support.cluster import SYSTEM
from tests.support.team import CALL_USD
from tests.support.waiting import eventually


def checkpointed(cluster, account):
    checkpoint = Checkpoint.read(cluster.get("ConfigMap", Checkpoint.location(LEDGER).name, SYSTEM))
    return checkpoint.totals.get(account, {}).get("life", 0) / 1e9


def test_keys_stay_closed_until_the_checkpoint_is_accepted_and_a_run_then_goes_on(team, cluster, route, stack, shell):
    token = team.key()
    team.chat(token, route.alias)
    eventually(lambda: checkpointed(cluster, f"key:{team.namespace}/default") == CALL_USD)
    with route.holding():
        team.start(route, [{"id": "first"}, {"id": "second", "deps": ["first"]}])
        route.wait_for(2)
        stack.redis().flushall()

    try:
        assert "omc ledger accept" in cluster.message("VirtualKey", "default", "LedgerLost")
        eventually(lambda: stack.redis().hexists("godotz:v1:routes", route.name))
        stack.kill("operator")
        stack.wait_until_ready("operator")
        assert (team.chat(token, route.alias).status_code, len(route.requests)) == (503, 2)
    finally:
        accepted = shell.omc("ledger", "accept").stdout

    assert f"{team.namespace}/default" in accepted
    team.ended()
    assert team.chat(token, route.alias).status_code == 200
    eventually(lambda: team.spent() >= 3 * CALL_USD - 1e-9)
    assert {(each["outcome"], each["actor"]) for each in team.audited("ledger", "")} == {("Accepted", "admin")}


def test_ledger_from_an_old_backup_is_closed_too_and_revives_no_deleted_key(team, cluster, route, stack, shell):
    token, name = team.key(), f"godotz:v1:totals:key:{team.namespace}/default"
    redis, deleted = stack.redis(), team.key("deleted")
    backup = {each: redis.get(each) for each in [*redis.scan_iter("godotz:v1:[tk][oe][ky]*:*"), "godotz:v1:open"]}
    cluster.delete("VirtualKey", "deleted")
    team.chat(token, route.alias)
    eventually(lambda: checkpointed(cluster, f"key:{team.namespace}/default") == CALL_USD)

    redis.pipeline().delete(name).mset(backup).execute()

    try:
        cluster.wait("VirtualKey", "default", "LedgerLost")
    finally:
        shell.omc("ledger", "accept")
    assert cluster.wait("VirtualKey", "default")["status"]["spentUSD"] == pytest.approx(CALL_USD)
    assert team.chat(deleted, route.alias).status_code == 401
