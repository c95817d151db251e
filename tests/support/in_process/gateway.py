"""The real gateway in the test's process, on a real Redis, with nothing else of the stack.

A test writes routes and keys as specs, calls over HTTP, and asks the provider and the ledger what they saw:

    route = gateway.route(maxConcurrency=1)
    gateway.chat(gateway.key(usd=1), route.alias)
    assert len(route.requests) == 1
    assert gateway.spent() == CALL_USD
"""

import asyncio
import http.client
import logging
import os
import sys
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import httpx
from aiohttp import web
from anyio.from_thread import start_blocking_portal

from godotz.api import ModelRoute
from godotz.api.base import Ref
from godotz.api.virtualkey import VirtualKeySpec
from godotz.gateway.app import SERVER_OPTIONS, Gateway
from godotz.gateway.clouds.client import Clouds
from godotz.gateway.translate.litellm_client import isolate_environment
from godotz.ledger.callers import Key, RunAllowance
from godotz.ledger.checkpoints import LedgerState
from godotz.ledger.ledger import Account, Ledger
from godotz.ledger.redis_layout import connect, redis_key
from godotz.ledger.registry import Registry
from godotz.routing.deployments import route_of, upstream_of
from godotz.routing.prices import to_nano, to_usd
from tests.support.cluster import manifest, unique
from tests.support.team import PRICE
from tests.support.waiting import PATIENCE, eventually

HELLO = [{"role": "user", "content": "hello"}]
PROTOCOLS = ("chat", "responses", "messages", "gemini")
# What 100 tokens of output cost, which is the larger part of a small request's bound.
OUTPUT_BOUND_USD = 100 * 2e-6


@contextmanager
def serving(redis_url, cache_url, cloud_environment=None):
    """Yields the URL of the gateway, which runs in a thread. `cloud_environment` holds its own cloud identity."""
    gateway = Gateway(redis_url, cache_url, Clouds(cloud_environment or {}))
    with _process_restored(), start_blocking_portal(backend_options={"use_uvloop": True}) as portal:
        isolate_environment()
        with portal.wrap_async_context_manager(_listening(gateway.app())) as port:
            yield f"http://127.0.0.1:{port}"


@asynccontextmanager
async def _listening(app):
    runner = web.AppRunner(app, shutdown_timeout=1, **SERVER_OPTIONS)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=512).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@contextmanager
def _process_restored():
    """The gateway empties the environment. LiteLLM adds to the import path, and redacts other libraries' logs."""
    with ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ))
        patches.enter_context(mock.patch.object(sys, "path", sys.path.copy()))
        for logger in map(logging.getLogger, ("asyncio", "httpx")):
            patches.enter_context(mock.patch.object(logger, "filters", logger.filters.copy()))
        yield


class Tenant:
    """One namespace's use of the gateway. It publishes what the operator would, with the operator's functions."""

    def __init__(self, url, redis_url, provider):
        self.url = url
        self.namespace = unique("team")
        # Plain HTTP; loading the certificates would take longer than a test.
        self.http = httpx.Client(base_url=url, timeout=PATIENCE, verify=False, trust_env=False)
        self._redis_url = redis_url
        self._provider = provider
        self._tokens = {}
        self._on_redis(lambda redis: LedgerState(redis).open(1, {}))

    def close(self):
        self.http.close()
        self.lose_ledger()

    def deployment(self, endpoint, **fields):
        return {"model": "openai/glm-5.1", "apiBase": endpoint.url, "price": PRICE, "maxOutputTokens": 100} | fields

    def route(self, fallbacks=(), spec=None, **deployment):
        """A provider's endpoint, with the `name` and `alias` of the route to it."""
        endpoint = self._named_endpoint()
        aliases = [each.alias for each in fallbacks]
        self.redeploy(endpoint, self.deployment(endpoint, **deployment), fallbacks=aliases, **spec or {})
        return endpoint

    def claude(self, **deployment):
        """A route to an endpoint that is spoken to in Anthropic's API."""
        endpoint = self._named_endpoint()
        deployment = {"model": "anthropic/claude-sonnet-4-6", "apiBase": endpoint.root} | deployment
        self.redeploy(endpoint, self.deployment(endpoint, **deployment))
        return endpoint

    def gemini(self, **deployment):
        """A route to an endpoint that is spoken to in Google's API."""
        endpoint = self._named_endpoint()
        deployment = {"model": "gemini/gemini-2.5-pro", "apiBase": f"{endpoint.root}/v1beta"} | deployment
        self.redeploy(endpoint, self.deployment(endpoint, **deployment))
        return endpoint

    def speaking(self, protocol, **deployment):
        """A route to which that protocol is relayed."""
        if protocol in ("messages", "gemini"):
            return (self.claude if protocol == "messages" else self.gemini)(**deployment)
        return self.route(protocols=["chat" if protocol == "embeddings" else protocol], **deployment)

    def redeploy(self, route, *deployments, secrets=None, **spec):
        """Replaces the whole spec of the ModelRoute. `secrets` are the Upstream's fields that come from Secrets."""
        written = ModelRoute.parse(manifest("ModelRoute", route.name, {"deployments": list(deployments)} | spec))
        route.written = written
        upstreams = [upstream_of(each).model_copy(update=secrets) for each in written.spec.deployments]
        served = route_of(written, upstreams)
        self._on_redis(lambda redis: Registry(redis).put_route(route.name, served))
        confirmation = self.http.get(f"/godotz/routes/{served.digest}")
        assert confirmation.is_success, confirmation.text

    def permit(self, *provider_tools):
        self._on_redis(lambda redis: Registry(redis).put_provider_tools(provider_tools))

    def pause(self, *scopes):
        """With none, it resumes."""
        self._on_redis(lambda redis: Registry(redis).put_pauses({scope: f"{scope} was paused." for scope in scopes}))

    def key(self, name="default", usd=10, **spec):
        """Makes the VirtualKey or replaces its spec, and returns its token."""
        token = self._tokens.setdefault(name, unique("sk-godotz"))
        key = Key.of(self._id(name), VirtualKeySpec.parse({"budget": {"usd": usd}} | spec), token)
        self._on_redis(lambda redis: Registry(redis).put_key(key.id, key))
        return token

    def run(self, route, usd=10, tokens=10**6, **fields):
        """The token of a run that may use that route, and spends from the key `default`."""
        token = unique("sk-godotz")
        run_id = f"{self.namespace}/job-1/{unique('uid')}"
        allowance = RunAllowance(id=run_id, nano_usd=to_nano(usd), tokens=tokens, models=[route.alias])
        allowance = allowance.model_copy(update=fields)
        until = datetime.now(UTC) + timedelta(hours=1)
        self._on_redis(lambda redis: Registry(redis).admit_run(token, self._id("default"), allowance, until))
        return token

    def lose_ledger(self):
        self._on_redis(lambda redis: redis.flushall())

    @contextmanager
    def ledger_out_of_memory(self):
        self._on_redis(lambda redis: redis.config_set("maxmemory", 1))
        try:
            yield
        finally:
            self._on_redis(lambda redis: redis.config_set("maxmemory", 0))

    def chat(self, token, model, headers=None, **body):
        return self.call("chat", token, model, headers, **body)

    def call(self, protocol, token, model, headers=None, **fields):
        """A small request in that protocol, with these fields on top."""
        return self.http.send(self._request(protocol, token, model, headers, fields))

    def abandoned_chat(self, token, model, headers=None, **body):
        return self.abandoned("chat", token, model, headers, **body)

    @contextmanager
    def abandoned(self, protocol, token, model, headers=None, **fields):
        """A call whose caller leaves when the block ends, without having read the reply."""
        request = self._request(protocol, token, model, headers, fields)
        with closing(http.client.HTTPConnection(request.url.host, request.url.port)) as connection:
            connection.request("POST", request.url.raw_path.decode(), request.content, request.headers)
            yield

    def spent(self, name="default"):
        """In dollars, once the key has no reservation open."""
        eventually(lambda: not self.reserved(name))
        return to_usd(self._balance(name).settled)

    def reserved(self, name="default"):
        return to_usd(self._balance(name).held)

    def cache_hit_rate(self, name="default"):
        return self._on_redis(lambda redis: Ledger(redis).hit_rate(Ref("VirtualKey", self.namespace, name)))

    def wait_until_queued(self, number):
        """For slots. No reply shows this, so it alone looks at how the gateway keeps its queues."""

        async def queued(redis):
            return sum([await redis.zcard(name) async for name in redis.names(redis_key("slots", "*", "queue"))])

        eventually(lambda: self._on_redis(queued) == number)

    def wait_until_claimed(self):
        """Until the gateway has noticed that a run's client has left."""
        eventually(lambda: self.names("reply", "*"))

    def names(self, *pattern):
        async def found(redis):
            return {name async for name in redis.names(redis_key(*pattern))}

        return self._on_redis(found)

    def _request(self, protocol, token, model, headers, fields):
        path, body = small_request(protocol, model, **fields)
        headers = {"Authorization": f"Bearer {token}"} | (headers or {})
        return self.http.build_request("POST", path, json=body, headers=headers)

    def _named_endpoint(self):
        endpoint = self._provider.endpoint()
        endpoint.name = unique("route")
        endpoint.alias = f"omp/{endpoint.name}"
        return endpoint

    def _id(self, name):
        return f"{self.namespace}/{name}"

    def _balance(self, name):
        return self._on_redis(lambda redis: Ledger(redis).balance(Account("key", self._id(name))))

    def _on_redis(self, action):
        """On a connection of its own, so that any thread may call it."""

        async def connected():
            async with connect(self._redis_url) as redis:
                return await action(redis)

        return asyncio.run(connected())


def small_request(protocol, model, **fields):
    """Its path and its body."""
    if protocol == "gemini":
        method = "streamGenerateContent?alt=sse" if fields.pop("stream", False) else "generateContent"
        return f"/v1beta/models/{model}:{method}", {"contents": [{"parts": [{"text": "hello"}]}]} | fields
    prompt = {"input": "hello"} if protocol in ("responses", "embeddings") else {"messages": HELLO}
    return "/v1/chat/completions" if protocol == "chat" else f"/v1/{protocol}", {"model": model} | prompt | fields


def refusal(response):
    return response.status_code, response.headers["x-godotz-error"]


def no_patience():
    """Within this block, a request that would wait has already waited for as long as it may."""
    return mock.patch("godotz.gateway.request_context.WAIT_TIMEOUT_SECONDS", -1)
