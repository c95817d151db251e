"""`omc ui`."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.cli.connection import with_cluster
from godotz.cli.output import has_terminal, say

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()


@commands.command()
def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any that is free.")] = 0,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Default: all, or else your own.")] = "",
) -> None:
    """Serve a read-only page on loopback: swarms, runs, repositories, spend, the fleet, gates and Mutations."""
    import webbrowser

    from godotz.cli.swarm.run_store import files_of
    from godotz.common.process import listening
    from godotz.teams.access import if_permitted
    from godotz.web.server import Page
    from godotz.web.views import Views

    async def serve(kube: "Kube") -> None:
        is_confined = not namespace and await if_permitted(kube.list("Repository")) is None
        shown = await kube.own_namespace() if is_confined else namespace
        page = Page(Views(kube, shown, partial(files_of, kube=kube)))
        async with listening(page.app(), ("127.0.0.1", port)) as chosen:
            url = f"http://127.0.0.1:{chosen}/{page.token}/"
            say(url)
            if has_terminal():
                await asyncio.to_thread(webbrowser.open, url)
            await asyncio.Future()

    with suppress(KeyboardInterrupt):
        with_cluster(serve)
