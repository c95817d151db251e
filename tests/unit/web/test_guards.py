"""What a request must pass before it reaches a route."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from unittest import mock

import aiohttp
import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from fastapi import Request
from kubernetes.aio.client import Configuration
from sse_starlette import EventSourceResponse

from godotz.cli.serve import host_names
from godotz.clients.api_server import ApiServer
from godotz.web.app import create_app
from godotz.web.auth.callers import OnlyCaller, TokenCallers
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.errors import RequestError
from godotz.web.guards import bodies
from godotz.web.guards.origins import Hosts
from godotz.web.guards.rates import Limits, Rate
from godotz.web.guards.secret_path import SecretPath
from godotz.web.listener import MOST_HEADER_BYTES, listening

ALICE = OnlyCaller(Caller(mock.Mock(), "alice", "key", mock.Mock()))


def application(callers=ALICE, **options):
    app = create_app(callers, **options)

    @app.api_route("/echo", methods=["GET", "POST"])
    async def echo(request: Request, caller: CurrentCaller):
        return {"user": caller.name, "bytes": len(await request.body())}

    @app.get("/stream")
    async def stream():
        async def events():
            yield "first"
            await asyncio.Future()

        return EventSourceResponse(events())

    return app


def client(app, address="192.0.2.1"):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app, client=(address, 1)), base_url="http://127.0.0.1:8080")


@pytest.mark.parametrize(
    ("listen", "url", "allowed", "host", "status"),
    [
        ("127.0.0.1", "", [], "localhost:9999", 200),
        ("127.0.0.1", "", [], "[::1]:8080", 200),
        ("127.0.0.1", "", [], "rebound.example:8080", 403),
        ("127.0.0.1", "", [], "localhost.rebound.example", 403),
        ("127.0.0.1", "", [], "[", 403),
        ("127.0.0.1", "", ["*.ts.net"], "laptop.tail1.ts.net", 200),
        ("0.0.0.0", "", [], "any.example", 200),
        ("0.0.0.0", "https://godotz.example", [], "Godotz.Example.:443", 200),
        ("0.0.0.0", "https://godotz.example", [], "10.4.0.7:8080", 200),
        ("0.0.0.0", "https://godotz.example", [], "godotz-server.godotz-system.svc.cluster.local:8080", 200),
        ("0.0.0.0", "https://godotz.example", [], "rebound.example", 403),
    ],
)
async def test_server_answers_to_its_own_names_and_a_probe_to_any(listen, url, allowed, host, status):
    http = client(application(hosts=Hosts(host_names(listen, url, allowed))))

    assert (await http.get("/echo", headers={"Host": host})).status_code == status
    assert (await http.get("/health/readiness", headers={"Host": host})).status_code == 200


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {}, 200),
        ("POST", {"Sec-Fetch-Mode": "cors"}, 200),  # Node's fetch
        ("POST", {"Sec-Fetch-Site": "same-origin", "Origin": "https://before-the-proxy.example"}, 200),
        ("POST", {"Origin": "http://127.0.0.1:8080"}, 200),
        ("POST", {"Origin": "https://godotz.example"}, 200),
        ("POST", {"Origin": "http://proxy.example", "X-Forwarded-Host": "proxy.example"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ("POST", {"Origin": "http://127.0.0.1:3000"}, 403),
        ("POST", {"Origin": "null"}, 403),
    ],
)
async def test_other_sites_pages_are_refused_and_no_other_client_is(method, headers, status):
    http = client(application(url="https://godotz.example"))

    assert (await http.request(method, "/echo", headers=headers)).status_code == status


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b" " * bodies.MOST_BYTES, 200, id="largest"),
        pytest.param(b" " * (bodies.MOST_BYTES + 1), 413, id="too large"),
        pytest.param(nested(bodies.MOST_DEPTH), 200, id="deepest"),
        pytest.param(nested(bodies.MOST_DEPTH + 1), 400, id="too deep"),
        pytest.param(json.dumps(["\\", '"' + "[" * 500]).encode(), 200, id="brackets in text"),
        pytest.param(b'["\\\\",' + b"[" * 500, 400, id="after a backslash"),
        pytest.param(json.dumps([[]] * 500).encode(), 200, id="wide"),
    ],
)
@pytest.mark.parametrize("is_chunked", [False, True])
async def test_body_is_limited_in_size_and_depth(body, status, is_chunked):
    async def chunks():
        yield body[:10]
        yield body[10:]

    response = await client(application()).post("/echo", content=chunks() if is_chunked else body)

    assert (response.status_code, response.json().get("bytes", len(body))) == (status, len(body))


def test_rate_refills_with_time_and_is_each_keys_own():
    clock = mock.Mock(return_value=0)
    rate = Rate("Requests", 0.5, 2, clock)
    rate.take("a"), rate.take("a"), rate.take("b")

    with pytest.raises(RequestError) as refusal:
        rate.take("a")
    clock.return_value = 2
    rate.take("a")

    assert (refusal.value.status, refusal.value.headers) == (429, {"Retry-After": "2"})


async def test_caller_is_limited_in_rate():
    http = client(application(limits=Limits(caller_per_second=1e-6, caller_burst=2)))

    assert [(await http.get("/echo")).status_code for _ in range(3)] == [200, 200, 429]


async def test_open_streams_are_limited_and_end_cleanly_when_the_server_stops():
    async with aiohttp.ClientSession() as http:
        async with listening(application(limits=Limits(open_per_caller=2)), ("127.0.0.1", 0)) as port:
            streams = [await http.get(f"http://127.0.0.1:{port}/stream") for _ in range(3)]
            assert [each.status for each in streams] == [200, 200, 429]
            assert b"first" in await streams[0].content.readline()

        for each in streams:
            await each.read()  # it raises if the connection was cut


async def test_endless_headers_are_refused():
    async with listening(application(), ("127.0.0.1", 0)) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /echo HTTP/1.1\r\nCookie: ".ljust(MOST_HEADER_BYTES + 1, b"x"))

        assert (await reader.readline()).split()[1] in (b"400", b"431")
        writer.close()


async def test_ui_is_only_under_its_secret_path():
    http = client(SecretPath(application(), "secret"))
    statuses = {"/secret/": 200, "/secret/echo": 200, "/": 404, "/echo": 404, "/secrets/echo": 404, "/é/": 404}

    assert {path: (await http.get(path)).status_code for path in statuses} == statuses
    assert (await http.get("/secret/auth/session")).json()["methods"] == []
    assert "default-src 'none'" in (await http.get("/secret/")).headers["content-security-policy"]


def test_ui_needs_no_extra():
    program = "import sys; sys.modules.update(a2a=None, ag_ui=None); import godotz.cli.ui, godotz.web.listener\n"
    program += "from godotz.web.app import create_app; create_app(None).openapi()"

    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert result.returncode == 0, result.stderr


@asynccontextmanager
async def reviewed_by(users, limits=None, otherwise=None):
    """Yields the application, and the tokens asked about. No real API server can be made to give these answers."""
    asked = []

    async def review(request):
        asked.append(token := request.headers["Authorization"].removeprefix("Bearer "))
        if user := users.get(token, otherwise):
            return web.json_response({"status": {"userInfo": user}}, status=201)
        return web.json_response({"reason": "Unauthorized", "message": "Unauthorized"}, status=401)

    app = web.Application()
    app.router.add_post("/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    async with TestServer(app) as site, ApiServer(Configuration(host=f"http://127.0.0.1:{site.port}")) as api_server:
        yield application(TokenCallers(api_server, None, limits or Limits())), asked


async def status_with(http, token):
    return (await http.get("/echo", headers={"Authorization": f"Bearer {token}"})).status_code


async def test_anonymous_user_is_refused():
    users = {"a": {"username": "system:anonymous"}, "b": {"username": "b", "groups": ["system:unauthenticated"]}}

    async with reviewed_by(users) as (app, _):
        assert [await status_with(client(app), token) for token in users] == [401, 401]


async def test_proxy_that_signs_every_request_in_serves_nobody():
    async with reviewed_by({}, otherwise={"username": "admin"}) as (app, _):
        response = await client(app).get("/echo", headers={"Authorization": "Bearer any"})

    assert (response.status_code, "not at a proxy" in response.text) == (503, True)


async def test_guessing_tokens_is_limited_by_address_and_locks_nobody_out():
    limits, users = Limits(address_per_second=1e-6, address_burst=2), {name: {"username": name} for name in "abcd"}

    async with reviewed_by(users, limits) as (app, asked):
        http = client(app)
        assert await asyncio.gather(*(status_with(http, "a") for _ in range(5))) == [200] * 5
        assert [await status_with(http, token) for token in "bcxyz"] == [200, 200, 401, 401, 429]
        assert (await status_with(http, "a"), await status_with(client(app, "192.0.2.2"), "d")) == (200, 200)

    assert (asked.count("a"), "z" in asked) == (1, False)


async def test_cookie_is_secure_behind_tls():
    async with reviewed_by({"a": {"username": "alice"}}) as (app, _):
        response = await client(app).post("/auth/token", json={"token": "a\n"}, headers={"X-Forwarded-Proto": "https"})

    assert response.headers["set-cookie"] == "__Host-godotz-token-0=a; HttpOnly; Path=/; SameSite=lax; Secure"
