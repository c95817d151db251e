"""The client for outside services, where aiohttp's own defaults would do something else."""

import asyncio
import base64
import os
import socket
import ssl
from contextlib import AsyncExitStack

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from godotz.clients.http import ConnectError, HttpClient, HttpError, HTTPStatusError, InvalidURL, Timeout
from godotz.clients.proxies import proxy_for
from godotz.errors import UnavailableError
from godotz.teams.stores import Served
from tests.support.servers import write_certificate
from tests.support.stack import free_port

BODY = web.RequestKey("body", bytes)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture
async def serve():
    """Starts a server on loopback, which has its `url` and the `requests` that it got."""

    async def start(tls=None, **answer):
        async def handle(request):
            request[BODY] = await request.read() if request.method != "CONNECT" else b""
            server.requests.append(request)
            return web.Response(**answer)

        server = RawTestServer(handle)
        server.requests = []
        await server.start_server(ssl=tls)
        servers.push_async_callback(server.close)
        server.url = f"{server.scheme}://127.0.0.1:{server.port}"
        return server

    async with AsyncExitStack() as servers:
        yield start


async def get(url, timeout=10, **settings):
    async with HttpClient(timeout=timeout, **settings) as client:
        return await client.get(url)


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "?a=1",
        "/invoke?sp=%2Ftriggers%2Fmanual%2Frun&sig=a%2Bb%3D%7e",
        "/projects/team%2Fapp/a%40b%3Ac/%7Euser",
        "/a b/é🚀/[x]|y?q=a b+é&r={1}#fragment",
        "/a/../b/./c//d/",
        "//hook;v=1/100%",
    ],
)
async def test_url_is_sent_as_httpx_sends_it(serve, rest):
    server = await serve()

    await get(server.url + rest)

    assert server.requests[0].raw_path == httpx.URL(server.url + rest).raw_path.decode()


async def test_path_query_and_json_go_below_the_base_url(serve):
    server = await serve()

    async with HttpClient(f"{server.url}/api/", timeout=10) as client:
        await client.post("/pulls", params={"head": "a:b/c+d &é"}, json={"title": "🚀"})
        await client.post("/start")

    full, empty = server.requests
    assert (full.path, full.query["head"]) == ("/api/pulls", "a:b/c+d &é")
    assert (full[BODY].decode(), full.content_type) == ('{"title":"🚀"}', "application/json")
    assert (empty.content_length, empty.headers.get("Content-Type")) == (0, None)


async def test_redirect_is_a_failure_and_is_not_followed(serve):
    elsewhere = await serve()
    server = await serve(status=307, headers={"Location": elsewhere.url})

    response = await get(f"{server.url}/secret")

    with pytest.raises(HTTPStatusError, match=r"^307 Temporary Redirect$"):
        response.raise_for_status()
    assert elsewhere.requests == []


async def test_credentials_in_a_url_are_utf8_and_replace_the_header(serve):
    server = await serve()

    await get(server.url.replace("//", "//me:p%40ss%E2%9C%85@"), headers={"authorization": "Bearer other"})

    assert server.requests[0].headers.getall("Authorization") == [basic("me:p@ss✅")]


async def test_netrc_is_not_read(serve, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    server = await serve()

    await get(server.url)

    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
async def test_proxy_is_used_unless_the_host_is_exempt_or_the_environment_is_not_trusted(serve, monkeypatch, variable):
    proxy = await serve(text="proxy")
    server = await serve(text="direct")
    monkeypatch.setenv(variable, f"me:secret@127.0.0.1:{proxy.port}")

    assert (await get(server.url)).text == "proxy"
    assert proxy.requests[0].headers["Proxy-Authorization"] == basic("me:secret")
    assert (await get(server.url, trust_env=False)).text == "direct"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (await get(server.url)).text == "direct"


async def test_tunnel_shows_the_proxy_no_token_and_its_refusal_shows_no_password(serve, monkeypatch):
    proxy = await serve(status=407)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:secret@"))

    with pytest.raises(ConnectError, match=r"^The proxy answered 407$"):
        await get(f"https://127.0.0.1:{free_port()}/hook", headers={"X-Api-Key": "token"})

    assert "X-Api-Key" not in proxy.requests[0].headers


@pytest.mark.parametrize(
    "exempt",
    [
        "",
        "a.test, *",
        "Git.Test",
        ".git.test",
        "*.git.test",
        "git.test:8443",
        "http://git.test",
        "https://*.git.test",
        "localhost,127.0.0.1,::1",
        "127.0.0.0/8",
    ],
)
def test_no_proxy_exempts_what_it_does_for_httpx(monkeypatch, exempt):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", exempt)
    hosts = [
        "git.test",
        "api.git.test",
        "legit.test",
        "git.test:8443",
        "localhost",
        "a.localhost",
        "127.0.0.1",
        "[::1]",
    ]
    urls = [f"{scheme}://{host}/" for scheme in ("http", "https") for host in hosts]

    with httpx.Client(verify=False) as client:  # nothing is sent
        direct = [url for url in urls if client._transport_for_url(httpx.URL(url)) is client._transport]

    assert [url for url in urls if not proxy_for(URL(url))] == direct


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path / "test.pem")


async def test_private_authority_is_trusted_once_the_variable_names_it(serve, certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    server = await serve(tls)

    with pytest.raises(ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        await get(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await get(server.url)).is_success


@pytest.mark.parametrize("size", [0, 32 * 2**20], ids=["answers nothing", "reads nothing"])
async def test_silent_server_times_out(size):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with HttpClient(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05) as client:
            with pytest.raises(Timeout):
                await asyncio.wait_for(client.post("/", content=bytes(size)), 20)


@pytest.mark.parametrize(
    ("url", "headers", "kind"),
    [
        ("http://me:secret@127.0.0.1:{port}/secret?secret", {}, ConnectError),
        ("http://127.0.0.1:secret/secret", {}, InvalidURL),
        ("ws://127.0.0.1:{port}/secret", {}, InvalidURL),
        ("secret", {}, InvalidURL),
        ("{url}", {"X-Api-Key": "secret\n"}, HttpError),
    ],
)
async def test_error_quotes_no_url_and_no_header(serve, url, headers, kind):
    server = await serve()

    with pytest.raises(kind) as failure:
        await get(url.format(port=free_port(), url=server.url), headers=headers)

    assert "secret" not in repr(failure.value)


async def test_answer_may_have_long_headers_and_json_under_any_type(serve):
    server = await serve(body='"é"'.encode(), content_type="text/plain", headers={"Link": "x" * 20_000})

    assert (await get(server.url)).json() == "é"


async def test_cookie_of_a_load_balancer_is_sent_back(serve):
    server = await serve(headers={"Set-Cookie": "node=a/b="})

    async with HttpClient(server.url, timeout=10) as client:
        await client.get("/")
        await client.get("/")

    assert server.requests[1].headers["Cookie"] == "node=a/b="


async def test_operator_that_refuses_is_named_with_its_status(serve):
    server = await serve(status=403)

    async with HttpClient(server.url, timeout=10) as client:
        with pytest.raises(UnavailableError, match=f"The operator at {server.url} failed: 403 Forbidden"):
            await Served(client).put("memory/a", b"")
