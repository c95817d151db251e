"""`omc ui`."""

import asyncio
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.cli.connection import with_cluster
from godotz.cli.output import has_terminal, say
from godotz.common import process
from godotz.errors import StalledError

if TYPE_CHECKING:
    from godotz.audit.trail import Trail
    from godotz.clients.kube import Kube

commands = typer.Typer()


@commands.command()
def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any that is free.")] = 0,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Default: all, or else your own.")] = "",
) -> None:
    """Open the console on loopback, with your own kubeconfig."""
    import webbrowser

    from godotz.teams.access import if_permitted
    from godotz.web.app import create_app
    from godotz.web.auth.callers import OnlyCaller
    from godotz.web.caller import Caller
    from godotz.web.guards.origins import Hosts
    from godotz.web.guards.secret_path import SecretPath
    from godotz.web.listener import listening

    async def serve(kube: "Kube") -> None:
        is_confined = not namespace and await if_permitted(kube.list("Repository")) is None
        caller = await Caller.own(kube, await kube.own_namespace() if is_confined else namespace, trail)
        secret, stop = secrets.token_urlsafe(16), asyncio.Event()
        # A proxy in front may have any name. A page that is rebound to this port does not know the secret.
        app = create_app(OnlyCaller(caller), hosts=Hosts(["*"]))
        process.set_on_signals(stop)
        async with listening(SecretPath(app, secret), ("127.0.0.1", port)) as chosen:
            url = f"http://127.0.0.1:{chosen}/{secret}/"
            say(url)
            if has_terminal():
                await asyncio.to_thread(webbrowser.open, url)
            await stop.wait()

    trail = _own_trail()
    with suppress(KeyboardInterrupt):
        with_cluster(serve)


def _own_trail() -> "Trail | None":
    """Without it, the operator is asked."""
    from godotz.cli.audit.trail import direct

    try:
        return direct()
    except StalledError:
        return None
