"""The gateway beside stock LiteLLM, which has the same route, and no keys or budgets."""

import asyncio
import json
import statistics
import sys
import time

from bench.baselines import Caller
from bench.measuring import REPEATS, Figure, p99
from bench.runs import team_on_a_stack
from tests.support import servers
from tests.support.stack import answers, clean_environment, free_port

OFFLINE = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
MASTER_KEY = "sk-only-for-this-benchmark-on-loopback"


async def latencies(caller, callers):
    async def call_on(number):
        await asyncio.sleep(number / callers)  # callers are not in step
        samples = []
        for _ in range(4):
            began = time.monotonic()
            await caller.ask("worker", "hello")
            samples.append(time.monotonic() - began)
        return samples

    async with caller:
        return [sample for samples in await asyncio.gather(*map(call_on, range(callers))) for sample in samples]


def latency(scratch):
    with team_on_a_stack(scratch) as (team, stack, token):
        route, port = team.route(), free_port()
        route.script = lambda request: time.sleep(1) or "done"
        deployment = {"model": "openai/glm-5.1", "api_base": route.url, "api_key": "none"}
        config = {"model_list": [{"model_name": route.alias, "litellm_params": deployment}]}
        (scratch / "config.yaml").write_text(json.dumps(config | {"general_settings": {"master_key": MASTER_KEY}}))
        variables = {f"LITELLM_LOCAL_{name}": "True" for name in OFFLINE} | {"LITELLM_TELEMETRY_DISABLED": "true"}
        command = [sys.executable, "-c", "import litellm; litellm.run_server()", "--config=config.yaml"]
        command += ["--host=127.0.0.1", f"--port={port}"]
        url, environment = f"http://127.0.0.1:{port}", clean_environment(scratch) | variables
        with servers.running(command, lambda: answers(f"{url}/health/liveness"), cwd=scratch, env=environment):
            both = [Caller(stack.gateway_url, token, route.alias), Caller(url, MASTER_KEY, route.alias)]
            for caller in both:
                asyncio.run(latencies(caller, 2))
            for callers in (1, 18, 180):
                ours, stock = [], []
                for _ in range(REPEATS):
                    for samples, caller in zip((ours, stock), both, strict=True):
                        samples += asyncio.run(latencies(caller, callers))
                work, added = f"gateway latency, 1 s provider, callers: {callers}", p99(ours) - p99(stock)
                yield Figure.times(work, statistics.median(ours), 1.15, "stock LiteLLM", statistics.median(stock))
                baseline = f"{p99(stock):.3f} s, stock LiteLLM"
                yield Figure("the same, added at p99", f"{1000 * added:.0f} ms", "50 ms", added < 0.05, baseline)
