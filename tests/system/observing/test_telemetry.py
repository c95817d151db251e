"""Traces, metrics, events and triggers, with real receivers."""

import asyncio
import base64
import hmac
import json
import re
import time
from functools import partial
from urllib.parse import urlencode

import httpx
import nats
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import servers
from tests.support.cluster import manifest
from tests.support.paths import ROOT
from tests.support.stand_ins.site import Site
from tests.support.team import CALL_USD
from tests.support.tools import calling
from tests.support.waiting import eventually

MONITORING = ROOT / "manifests/monitoring"


def test_spans_reach_a_receiver_that_was_down_during_the_run(team, route, stack):
    route.script = calling(("memory_recall", {"query": "salt"}))
    team.start(route, [{"id": "cook", "tools": ["memory_recall"]}], memory={})
    team.ended()
    spans = {}

    def pass_on(_, body):
        answer = httpx.post(f"{receiver}/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"})
        for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
            values = {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}
            if answer.is_success and values["user.id"] == team.namespace:
                spans[span.span_id] = span, values
        return answer.status_code, answer.content

    with servers.otlp_receiver() as receiver, Site(stack.otlp_port) as front:
        front.pages["/api/public/otel/v1/traces"] = pass_on
        eventually(lambda: len(spans) == 5, timeout=120)
        front.shutdown()

    parents = {span.name: spans.get(span.parent_span_id, [None])[0] for span, _ in spans.values()}
    assert {name: parent and parent.name for name, parent in parents.items()} == {
        "invoke_workflow job": None,
        "invoke_agent cook": "invoke_workflow job",
        "chat openai/glm-5.1": "invoke_agent cook",
        "execute_tool memory_recall": "invoke_agent cook",
    }
    assert len({(span.trace_id, values["langfuse.session.id"]) for span, values in spans.values()}) == 1
    call = next(values for span, values in spans.values() if span.name.startswith("chat"))
    assert (call["gen_ai.usage.output_tokens"], call["langfuse.observation.type"]) == (20, "generation")
    assert json.loads(call["langfuse.observation.cost_details"]) == {"total": CALL_USD}
    assert "win" in call["langfuse.observation.input"]
    assert {values["langfuse.trace.name"] for _, values in spans.values()} == {"job"}
    root = next(values for span, values in spans.values() if not span.parent_span_id)
    assert json.loads(root["langfuse.observation.input"]) == {"goal": "win"}
    assert [path.partition("/")[0] for path in json.loads(root["langfuse.observation.output"])] == ["cook"]
    assert front.requests[0][2]["Authorization"] == "Basic dGVzdA=="


def test_prometheus_scrapes_all_three_and_the_rules_and_panels_use_real_metrics(team, route, stack, gate, tmp_path):
    team.start(route, [{"id": "only"}])
    team.ended()
    gate(quotas=[{"namespace": team.namespace, "budget": {"usd": CALL_USD}}])
    targets = [stack.home.load().address(f"{name}-metrics") for name in ("operator", "gateway", "worker")]
    rules = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    expressions = [each["expr"] for each in (*rules, *(panel["targets"][0] for panel in panels))]

    with servers.prometheus(tmp_path, targets, MONITORING / "alerts.yaml") as api:

        def query(expression):
            return httpx.get(f"{api}/query", params={"query": expression}).raise_for_status().json()["data"]["result"]

        eventually(lambda: len(query("up == 1")) == 3 and query('ALERTS{alertname="GodotzNotSending", to="events"}'))
        assert query(f'godotz_operator_runs_ended_total{{namespace="{team.namespace}"}}')[0]["value"][1] == "1"
        assert query('godotz_worker_activity_seconds_count{activity="call_model", result="succeeded"}')
        for rule in ("GodotzQuotaLow", "GodotzQuotaExhausted"):
            eventually(partial(query, f'ALERTS{{alertname="{rule}", namespace="{team.namespace}"}}'))
        assert not query(f'ALERTS{{alertname="GodotzBudgetLow", namespace="{team.namespace}"}}')
        for expression in expressions:
            query(expression)

    served = "".join(httpx.get(f"http://{target}").text for target in targets)
    used = {name.removesuffix("_bucket") for name in re.findall(r"godotz_\w+", " ".join(expressions))}
    assert used <= set(re.findall(r"# TYPE (\w+)", served))


async def test_events_outlast_an_outage_and_a_message_starts_one_run(team, cluster, route, stack, tmp_path):
    team.start(route, [{"id": "only"}], name="earlier")
    team.ended(name="earlier-1")
    team.start(route, [{"id": "only"}], trigger={"subject": "ci.failed"})
    subject = cluster.message("Swarm", "job", "Listening").split()[-1].rstrip(".")

    with servers.nats_server(stack.nats_port, tmp_path):
        async with await nats.connect(f"nats://127.0.0.1:{stack.nats_port}") as client:
            jetstream = client.jetstream()
            while len(await jetstream.streams_info()) < 2:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            # Without Nats-Msg-Id, so that the stream passes the repeat on.
            for id_, build in [("a", 1), ("a", 2), ("b", 3)]:
                await jetstream.publish(subject, json.dumps({"build": build}).encode(), headers={"ce-id": id_})
            inbox = await jetstream.subscribe(f"godotz.events.{team.namespace}.run.Succeeded")
            events = [json.loads((await inbox.next_msg(60)).data) for _ in range(3)]

    assert {key: events[0][key] for key in ("specversion", "type", "subject")} == {
        "specversion": "1.0",
        "type": "ai.godotz.run.Succeeded.v1",
        "subject": "SwarmRun/earlier-1",
    }
    assert sorted(re.findall(r'"build": (.)', "".join(request.user for request in route.requests))) == ["1", "3"]
    assert len(cluster.names("SwarmRun")) == 3


def github(body, token=b"hush"):
    return {"X-Hub-Signature-256": "sha256=" + hmac.digest(token, body, "sha256").hex()}


def standard(body, id_, age=0):
    moment = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(b"hush", f"{id_}.{moment}.".encode() + body, "sha256")).decode()
    return {"webhook-id": id_, "webhook-timestamp": moment, "webhook-signature": f"v1,{signature}"}


def test_signed_webhook_starts_one_run_for_each_message_also_after_its_deletion(team, cluster, route, stack):
    team.start(route, [{"id": "only"}], trigger={"webhookSecretRef": {"name": "hook"}})
    cluster.wait("Swarm", "job", "SecretNotFound")
    cluster.apply(manifest("Secret", "hook", stringData={"token": "hush"}))
    cluster.wait("Swarm", "job", "Listening")
    url, body = f"http://{stack.home.load().address('webhooks')}/hooks/swarms/{team.namespace}/job", b'{"goal": "lose"}'

    def post(headers):
        return httpx.post(url, content=body, headers=headers, verify=False)

    for forged in ({}, github(body, b"guess"), github(b"other"), standard(body, "1", age=600), {"X-Gitlab-Token": "x"}):
        assert post(forged).status_code == 401
    team.ended(name=(first := post(github(body)).json()["run"]))
    cluster.delete("SwarmRun", first)

    assert post(github(body) | {"X-GitHub-Delivery": "fresh"}).json()["run"] == first
    others = {post(standard(body, id_)).json()["run"] for id_ in "121"}
    assert (cluster.names("SwarmRun"), len(others)) == (sorted(others), 2)
    assert "goal:\n```\nwin" in route.requests[0].user
    form = urlencode({"payload": json.dumps(event := {"title": "1 + 1 & é"})}).encode()  # GitHub's default
    posted = httpx.post(url, content=form, headers=github(form) | {"Content-Type": "application/x-www-form-urlencoded"})
    assert team.ended(name=posted.json()["run"])["spec"]["input"]["event"] == event
    deep, huge = b"[" * 600 + b"]" * 600, bytes(200_000)
    team.ended(name=httpx.post(url, content=deep, headers=github(deep)).json()["run"])
    assert httpx.post(url, content=huge, headers=github(huge)).status_code == 409
    cluster.patch("Swarm", "job", {"spec": {"suspend": True}})
    cluster.wait("Swarm", "job", "Suspended")
    assert post(standard(body, "3")).status_code == 409
