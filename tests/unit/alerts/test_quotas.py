"""A namespace's quota in its keys' status, in the metrics and in `omc spend`."""

import asyncio

from godotz.cli.spend.quotas import quota_rows, show_quotas
from godotz.cli.spend.report import ReportFormat
from godotz.controllers.runtime.metrics import ObjectMetrics
from godotz.controllers.services import quota_updates
from tests.support.in_process.reconciling import signed
from tests.unit.alerts.conftest import spend
from tests.unit.controllers.manifests import gate, key, table

ONE_DOLLAR = {"quotas": [{"namespace": "team", "budget": {"usd": 1}}]}


@table(
    ("quotas", "is_default"),
    {"own": (ONE_DOLLAR | {"defaultQuota": {"usd": 9}}, False), "default": ({"defaultQuota": {"usd": 1}}, True)},
)
def test_each_key_shows_the_quota_and_the_smaller_remainder(operator, quotas, is_default):
    operator.apply(signed(gate(**quotas)), key(), key("small", budget={"usd": 0.01}))

    spend(operator, 0.96)

    status = operator.expect("VirtualKey", "default", "QuotaLow", "$1.00 quota of namespace 'team'", "QuotaLow")
    assert status["quota"] == {"usd": 1, "isDefault": is_default, "spentUSD": 0.96, "remainingUSD": 0.04}
    assert (status["remainingUSD"], status["budgetRemainingUSD"]) == (0.04, 9.04)
    assert operator.get("VirtualKey", "small")["status"]["remainingUSD"] == 0.01


def test_quota_warns_when_low_and_when_it_refuses_until_it_is_lifted(operator):
    operator.apply(signed(gate(**ONE_DOLLAR)), key())

    for usd in (0.79, 0.17, 0.05):
        spend(operator, usd)

    assert operator.events("default") == [("Warning", "QuotaLow"), ("Warning", "QuotaExhausted")]
    operator.apply(signed(gate(2)))
    assert operator.holds("VirtualKey", "default") == {"Ready"}
    assert "quota" not in operator.get("VirtualKey", "default")["status"]


def test_metrics_and_report_have_one_line_for_a_namespace_and_none_from_a_revoked_key(operator, capsys):
    operator.apply(signed(gate(defaultQuota={"usd": 50})), key(), key("idle"), key("retired"))
    spend(operator, 0.5)
    operator.apply(key("retired", revoked=True))
    operator.apply(signed(gate(2, **ONE_DOLLAR)))

    samples = [sample for family in ObjectMetrics(operator.kube.cache).collect() for sample in family.samples]
    show_quotas(quota_rows(operator.context.objects.peek_all("VirtualKey")), ReportFormat.CSV)

    assert [(each.name, each.value) for each in samples if "quota" in each.name] == [
        ("godotz_quota_usd", 1),
        ("godotz_quota_spent_usd", 0.5),
        ("godotz_quota_remaining_usd", 0.5),
        ("godotz_quota_exhausted", 0),
    ]
    assert next(each.value for each in samples if each.name == "godotz_key_remaining_usd") == 9.5
    assert capsys.readouterr().out.splitlines()[1:] == ["team,1,,False,0.5,0.5,"]


def test_many_calls_wake_each_key_of_the_namespace_once(operator, monkeypatch):
    monkeypatch.setattr(quota_updates, "_ROUND_SECONDS", 0)
    monkeypatch.setattr(quota_updates, "_KEY_SECONDS", 0)
    operator.apply(signed(gate(**ONE_DOLLAR)), key("a"), key("b"))
    woken = []
    updates = quota_updates.QuotaUpdates(operator.kube.cache, woken.append)

    async def calls():
        for namespace in ["team", "other"] * 1000:
            updates.note_spend(namespace)
        await asyncio.gather(*updates._rounds.values())

    operator.run(calls())

    assert [ref.name for ref in woken] == ["a", "b"]
