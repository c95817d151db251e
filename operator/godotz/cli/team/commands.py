"""`omc team`: its commands and their options."""

from pathlib import Path
from typing import Annotated

import typer

from godotz.cli.output import Format, FormatOption

commands = typer.Typer()
team = typer.Typer(help="Add a team, and show what governs its namespace.", no_args_is_help=True)
commands.add_typer(team, name="team")


@team.command()
def show(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Default: that of the kubeconfig's context.")
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show a namespace's routes, Sandboxes, quota, signing rules and pause."""
    from godotz.cli.team.view import show_report

    show_report(namespace, output)


@team.command()
def add(
    name: Annotated[str, typer.Argument(help="The name of its namespace and of its GitSource.")],
    quota: Annotated[float, typer.Option(metavar="USD", help="What all of its keys may spend in a period.")] = 50,
    period: Annotated[str, typer.Option(help="1h, 1d, 1w, 1mo or 1y.")] = "1mo",
    group: Annotated[str | None, typer.Option(help="Who gets the role godotz-team. Default: the group NAME.")] = None,
    viewers: Annotated[str | None, typer.Option(metavar="GROUP", help="Who gets the role godotz-viewer.")] = None,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Write a Sandbox for it, even if one in the files would serve it.")
    ] = False,
    repository: Annotated[
        str | None, typer.Option(metavar="URL|PATH", help="Its own repository. Default: a folder of this one.")
    ] = None,
    branch: Annotated[str | None, typer.Option(help="Default: the current one, or main with --repository.")] = None,
    secret: Annotated[str | None, typer.Option(help="A Secret in godotz-system with git's credentials.")] = None,
    path: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="The folder in which to look for the gate.")
    ] = Path(),
) -> None:
    """Write a new team's namespace, roles, quota, key and source, and print the steps that remain."""
    from godotz.cli.team.adding import Options, add_team

    add_team(Options(name, quota, period, group, viewers, sandbox, repository, branch, secret), path)
