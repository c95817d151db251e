"""`omc import`: users' existing files as manifests, on standard output."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from godotz.api.values import Json
from godotz.cli.output import complain
from godotz.errors import StalledError
from godotz.files.documents import Problem, Text, Unreadable
from godotz.files.writer import to_yaml
from godotz.importers.imported import Imported

commands = typer.Typer()
importing = typer.Typer(help="Convert other tools' files to manifests.", no_args_is_help=True)
commands.add_typer(importing, name="import")

FileArgument = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


@importing.command()
def mcp(file: FileArgument) -> None:
    """Convert an MCP configuration, as of Claude, Cursor or VS Code, to Tools."""
    from godotz.importers.mcp import convert

    _print(file, convert)


@importing.command()
def swarm(
    file: FileArgument,
    repository: Annotated[
        str | None, typer.Option(metavar="URL", help="The git repository that its agents work in.")
    ] = None,
) -> None:
    """Convert one of oh-my-pi's swarm files to a Swarm."""
    from godotz.importers.omp import convert

    _print(file, lambda text: convert(text, repository))


@importing.command()
def litellm(
    file: FileArgument,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Your running LiteLLM, for the models that only it can serve.")
    ] = None,
) -> None:
    """Convert LiteLLM's config.yaml to ModelRoutes, and name each setting that is not carried over."""
    from godotz.importers.litellm import convert

    _print(file, lambda text: convert(text, upstream))


@importing.command()
def skills(
    directory: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False)],
    git: Annotated[
        bool, typer.Option("--git", help="Point each Skill at the checkout's origin and commit, and copy no files.")
    ] = False,
    prefix: Annotated[str, typer.Option(help="Starts each name, so that skills: [PREFIX-*] gives an agent all.")] = "",
) -> None:
    """Convert each folder with a SKILL.md, at any depth, to a Skill, and name all that is left out."""
    from godotz.importers.skills import convert

    imported = convert(directory, prefix, as_git=git)
    for note in imported.notes:
        complain(note)
    if not imported.manifests:
        raise StalledError("NothingImported", f"{directory}: it has no folder with a SKILL.md that could be converted.")
    print(to_yaml(imported.manifests), end="")


@importing.command()
def beads(file: FileArgument) -> None:
    """Convert the open issues of a beads JSONL file to a Swarm. `omc swarm run FILE.jsonl` runs that at once."""
    print(to_yaml([swarm_of_beads(file)]), end="")


def swarm_of_beads(file: Path) -> Json:
    from godotz.importers.beads import convert

    return _converted(file, lambda text: convert(text, file.stem)).manifests[0]


def _print(file: Path, convert: Callable[[str], Imported]) -> None:
    print(to_yaml(_converted(file, convert).manifests), end="")


def _converted(file: Path, convert: Callable[[str], Imported]) -> Imported:
    try:
        imported = convert(Text.decode(file.read_bytes()).content)
    except Unreadable as error:
        raise StalledError("InvalidManifest", str(Problem(str(file), error.line, error.message))) from None
    for note in imported.notes:
        complain(f"{file}: {note}")
    if not imported.manifests:
        raise StalledError("NothingImported", f"{file}: nothing could be converted.")
    return imported
