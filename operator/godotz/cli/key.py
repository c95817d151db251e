"""`omc key`."""

from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import seconds
from godotz.cli.output import Format, FormatOption, NamespaceOption, show

commands = typer.Typer()
key = typer.Typer(help="Look after VirtualKeys.", no_args_is_help=True)
commands.add_typer(key, name="key")


@key.command()
def rotate(
    name: Annotated[str, typer.Argument(help="The VirtualKey.")],
    overlap: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long the old token still works; 0 ends it at once. Default: the key's rotationOverlap.",
        ),
    ] = None,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Put a new token in the key's Secret. The spend stays, and runs go on."""
    from godotz.cli.connection import with_cluster
    from godotz.signers import key_rotation

    ends = with_cluster(lambda kube: key_rotation.rotate(kube, namespace, name, overlap))
    fate = "no longer works" if overlap and not seconds(overlap) else f"works until {ends}"
    text = f"Secret '{namespace}/{name}' has a new token. The old one {fate}."
    show(output, {"namespace": namespace, "name": name, "overlapEnds": ends}, text)
