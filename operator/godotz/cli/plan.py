"""`omc plan`."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli import validate
from godotz.cli.connection import with_cluster
from godotz.cli.output import NamespaceOption, say, say_json
from godotz.files.loader import Loaded

commands = typer.Typer()


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


@commands.command()
def plan(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file, a folder to search, or a kustomize folder.")],
    source: Annotated[
        str | None,
        typer.Option(help="The GitSource that would apply and prune. Default: the one that has this folder's objects."),
    ] = None,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: Annotated[PlanFormat, typer.Option("--output", "-o", help="markdown is for a pull request.")] = (
        PlanFormat.TEXT
    ),
) -> None:
    """Show what applying the files would do: objects, runs and their cost, routes, ACLs, nodes and signatures."""

    @cache
    def read(namespace: str) -> Loaded:
        loaded = validate.read([path], namespace)
        loaded.valid()
        return loaded

    read(namespace)  # a broken file needs no cluster
    from godotz.preview import planning, report

    planned = with_cluster(lambda kube: planning.plan(kube, read, namespace, _in_repository(path), source))
    if output is PlanFormat.JSON:
        say_json(planned)
    else:
        say(report.as_markdown(planned) if output is PlanFormat.MARKDOWN else report.as_text(planned))


def _in_repository(path: Path) -> str:
    path = path.resolve()
    root = next((each for each in (path, *path.parents) if (each / ".git").exists()), None)
    return path.relative_to(root).as_posix() if root else ""
