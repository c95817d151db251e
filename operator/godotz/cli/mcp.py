"""`omc mcp`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.connection import with_cluster

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()


@commands.command()
def mcp(
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Whose Swarms to offer.")] = DEFAULT_NAMESPACE,
    wait: Annotated[float, typer.Option(min=0, max=3600, help="Seconds that a call waits for its run.")] = 25,
) -> None:
    """Offer the exposed Swarms as MCP tools, on standard input and output."""
    from godotz.web.protocols import mcp_stdio

    async def serve(kube: "Kube") -> None:
        await mcp_stdio.serve(kube, namespace, wait)

    with suppress(KeyboardInterrupt):
        with_cluster(serve)
