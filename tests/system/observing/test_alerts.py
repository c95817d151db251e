"""From a call at the gateway to the other keys' status, a chat and `omc spend`."""

from tests.support.cluster import manifest
from tests.support.stand_ins.site import Site
from tests.support.team import CALL_USD
from tests.support.waiting import eventually


def test_spend_on_one_key_shows_on_another_and_reaches_the_chat(team, cluster, route, gate, shell):
    token = team.key("busy")
    team.key("idle")
    gate(quotas=[{"namespace": team.namespace, "budget": {"usd": 50 * CALL_USD}}])
    messages = []
    with Site() as chat:
        chat.pages["/hook"] = lambda _, body: messages.append(body) or b"ok"
        allowed = {"godotz.ai/allow-hosts": "127.0.0.1"}
        cluster.apply(
            manifest("Secret", "chat", annotations=allowed, stringData={"url": f"{chat.url}/hook"}),
            manifest("Alert", "chat", {"webhookSecretRef": {"name": "chat"}, "thresholds": [1]}),
        )
        assert "has accepted" in shell.omc("alert", "test", "chat", "-n", team.namespace, "--timeout", "60").stdout

        assert team.chat(token, route.alias, max_tokens=20).status_code == 200

        eventually(lambda: cluster.get("VirtualKey", "idle")["status"].get("quota", {}).get("spentUSD") == CALL_USD)
        eventually(lambda: len(messages) == 2)
        expiry = {"metadata": {"annotations": {"godotz.ai/expires-at": "2020-01-01"}}}
        cluster.patch("Secret", "chat", expiry)
        eventually(lambda: len(messages) == 3)
        cluster.delete("Alert", "chat")
        chat.shutdown()

    assert [message["event"] for message in messages] == ["Test", "QuotaLow", "CredentialExpiring"]
    assert "QUOTA" in shell.omc("spend", "-n", team.namespace).stdout
