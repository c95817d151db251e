"""`omc serve`."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from godotz.cli.connection import adopt_embedded_stack
from godotz.cli.output import complain, say
from godotz.cli.processes import address
from godotz.common import process
from godotz.common.extras import Extra
from godotz.common.settings import Setting
from godotz.errors import UnavailableError
from godotz.local import cached_extras

if TYPE_CHECKING:
    from godotz.web.auth.oidc import OidcSettings

CLIENT_SECRET = "GODOTZ_OIDC_CLIENT_SECRET"

commands = typer.Typer()

AllowHostOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Also answer to this name, such as that of a proxy in front.")
]


@commands.command()
def serve(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = "127.0.0.1:8080",
    url: Annotated[
        str, typer.Option(help="The address that people and agents use. Default: that of each request.")
    ] = "",
    allow_host: AllowHostOption = None,
    oidc_issuer: Annotated[str, typer.Option(metavar="URL", help="An issuer that the API server trusts.")] = "",
    oidc_client_id: Annotated[
        str, typer.Option(help=f"An audience that the API server accepts. Its secret, if any, is in {CLIENT_SECRET}.")
    ] = "",
    oidc_scopes: Annotated[str, typer.Option(help="What to ask the issuer for.")] = "openid email offline_access",
) -> None:
    """Serve the console, the REST API, MCP, A2A and AG-UI, with each caller's own rights."""
    at, url = address(listen), _checked_url(url)
    oidc = _oidc_settings(oidc_issuer, oidc_client_id, oidc_scopes)
    if adopt_embedded_stack() and not Extra.SERVE.is_installed:
        _restart_with_the_extra()
    Extra.SERVE.require()
    process.run(lambda _, stop: _serve(at, url, host_names(at[0], url, allow_host or []), oidc, stop), None)


def host_names(listen_host: str, url: str, allowed: list[str]) -> list[str]:
    """Beyond loopback, with no name given, clients come by names that the server cannot know."""
    names = [*allowed, *filter(None, [urlsplit(url).hostname])]
    return [*names, listen_host] if names or _is_loopback(listen_host) else ["*"]


def _restart_with_the_extra() -> None:
    """Fetches it as `omc up` would. Its packages may be newer than some that this process has imported."""
    cached_extras.fetch(Extra.SERVE)
    os.environ.update(cached_extras.environment([Extra.SERVE]))
    cached_extras.adopt(Extra.SERVE)
    Extra.SERVE.require()  # or it would restart for ever
    process.start_afresh()


async def _serve(
    at: process.Address, url: str, names: list[str], oidc: "OidcSettings | None", stop: asyncio.Event
) -> None:
    from godotz.clients.api_server import ApiServer
    from godotz.clients.http import HttpClient
    from godotz.web.app import create_app
    from godotz.web.auth.callers import TokenCallers
    from godotz.web.auth.oidc import Issuer
    from godotz.web.guards.origins import Hosts
    from godotz.web.guards.rates import Limits
    from godotz.web.listener import listening

    async with AsyncExitStack() as resources:
        enter = resources.enter_async_context
        api_server = await enter(await ApiServer.find())
        with suppress(UnavailableError):  # then the first caller's request checks
            await api_server.require_own_tokens()
        operator = issuer = None
        if outputs_url := os.environ.get(Setting.OUTPUTS_URL):
            # Through no proxy, since callers' tokens are for that address alone.
            has_tls = outputs_url.startswith("https:")
            operator = await enter(HttpClient(outputs_url, timeout=60, trust_env=has_tls, keeps_cookies=False))
        else:
            complain(f"warning: {Setting.OUTPUTS_URL} is not set, so nobody can read outputs, transcripts or spend.")
        if oidc:
            issuer = Issuer(oidc, await enter(HttpClient(timeout=15, keeps_cookies=False)))
        callers = TokenCallers(api_server, operator, Limits())
        app = create_app(callers, with_protocols=True, url=url, hosts=Hosts(names), issuer=issuer)
        port = await enter(listening(app, at))
        say(f"http://[{at[0]}]:{port}/" if ":" in at[0] else f"http://{at[0]}:{port}/")
        await stop.wait()


def _oidc_settings(issuer: str, client_id: str, scopes: str) -> "OidcSettings | None":
    from godotz.web.auth.oidc import OidcSettings

    if not (issuer or client_id):
        return None
    if not (issuer and client_id):
        raise typer.BadParameter("give both --oidc-issuer and --oidc-client-id")
    if not issuer.startswith("https://"):
        raise typer.BadParameter("the API server takes only an https:// issuer", param_hint="--oidc-issuer")
    return OidcSettings(issuer, client_id, scopes.replace(",", " "), os.environ.get(CLIENT_SECRET, ""))


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if not url or (parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment)):
            return url.rstrip("/")
    raise typer.BadParameter(f"'{url}' is not an address such as https://godotz.example.com", param_hint="--url")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
