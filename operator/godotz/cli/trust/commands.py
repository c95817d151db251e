"""`omc sign`, `omc verify` and `omc trust`."""

from pathlib import Path
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.output import Format, FormatOption, NamespaceOption, complain, say, say_json
from godotz.cli.trust.root_commands import trust
from godotz.cli.validate import PathsArgument, read

commands = typer.Typer()
commands.add_typer(trust, name="trust")

DomainOption = Annotated[str | None, typer.Option(help="Default: the cluster's, or 'local' without one.")]


@commands.command()
def sign(
    paths: PathsArgument,
    key: Annotated[Path, typer.Option(help="An SSH private key, or the public key of one in ssh-agent.")],
    domain: DomainOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even on a terminal.")] = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Show what each object changes, and sign it in place."""
    from godotz.cli.trust.signing import sign_files

    sign_files(read(paths, namespace, build=False).valid(), key.expanduser(), domain, ask=not yes)


@commands.command()
def verify(
    paths: PathsArgument,
    allowed_signers: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Check against this file, and not the cluster.")
    ] = None,
    domain: DomainOption = None,
    threshold: Annotated[int, typer.Option(min=1, help="How many people, with --allowed-signers.")] = 1,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Check signatures as the operator would."""
    from godotz.cli.trust.signing import verify_files

    verdicts = verify_files(read(paths, namespace).valid(), allowed_signers, domain, threshold)
    if output is Format.JSON:
        say_json(verdicts)
    else:
        for verdict in verdicts:
            (say if verdict["verified"] else complain)(
                f"{verdict['origin']}: {verdict['reason']}: {verdict['message']}"
            )
    if not all(verdict["verified"] for verdict in verdicts):
        raise typer.Exit(1)
