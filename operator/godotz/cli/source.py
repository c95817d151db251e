"""`omc source add`: a GitSource without writing one."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.api.findings import explain, refuse
from godotz.api.gitsource import GitSourceSpec
from godotz.api.names import API_VERSION
from godotz.api.values import Json
from godotz.cli.connection import with_cluster
from godotz.cli.output import say
from godotz.errors import StalledError

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()
source = typer.Typer(help="Follow git repositories.", no_args_is_help=True)
commands.add_typer(source, name="source")

_FIRST_SYNC_SECONDS = 150


@source.command()
def add(
    name: str,
    url: Annotated[str, typer.Argument(help="An HTTPS or SSH URL, or a folder on this machine.")],
    branch: str = "main",
    tag: Annotated[str | None, typer.Option(help="A tag to apply in place of the branch.")] = None,
    commit: Annotated[str | None, typer.Option(help="A commit to apply in place of the branch.")] = None,
    path: Annotated[str, typer.Option(help="The folder within the repository.")] = ".",
    interval: Annotated[str | None, typer.Option(help="Default: 1m, or 2s for a folder on this machine.")] = None,
    secret: Annotated[str | None, typer.Option(help="A Secret in godotz-system with the credentials.")] = None,
    namespaces: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Confines it to these namespaces, and so to no cluster-scoped kind."),
    ] = None,
) -> None:
    """Apply a GitSource, and wait for its first sync."""
    if Path(url).is_dir():
        url = str(Path(url).resolve())
        interval = interval or "2s"
    spec = {"url": url, "branch": branch, "path": path, "interval": interval, "secretRef": secret and {"name": secret}}
    confined = namespaces and [each.strip() for given in namespaces for each in given.split(",")]
    try:
        checked = GitSourceSpec.parse(spec | {"tag": tag, "commit": commit, "namespaces": confined or None})
    except ValidationError as error:
        refuse(explain(GitSourceSpec, error))
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "GitSource",
        "metadata": {"name": name},
        "spec": checked.as_written(),
    }
    applied = with_cluster(lambda kube: _apply_and_wait(kube, manifest))
    if not applied.is_ready:
        raise StalledError("NotReady", f"{applied.ref} is applied, and will keep trying. {applied.status.summary}")
    say(applied.status.summary)


async def _apply_and_wait(kube: "Kube", manifest: Json) -> GitSource:
    applied = GitSource.parse(await kube.apply(manifest))
    deadline = asyncio.get_running_loop().time() + _FIRST_SYNC_SECONDS
    while not applied.is_current and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(0.1)
        applied = GitSource.parse(await kube.get(Ref.of(manifest)) or manifest)
    return applied
