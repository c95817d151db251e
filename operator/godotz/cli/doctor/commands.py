"""`omc doctor`: what is missing, and how to get it."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from godotz.cli.output import Format, FormatOption, show, table

commands = typer.Typer()


class Process(StrEnum):
    OPERATOR = "operator"
    GATEWAY = "gateway"
    WORKER = "worker"


@commands.command()
def doctor(
    pods: Annotated[
        bool, typer.Option("--pods", help="Also run each process's checks in a trial pod, on a cluster with the chart.")
    ] = False,
    process: Annotated[Process | None, typer.Option(help="Check only what this process would need here.")] = None,
    reach: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="With --pods or --process, also try to reach this, such as a provider."),
    ] = None,
    timeout: Annotated[int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a pod may take.")] = 180,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", help="Check only this one. Default: all, or else the kubeconfig's own."),
    ] = None,
    report: Annotated[Path | None, typer.Option(hidden=True, help="A pod's termination message.")] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Check the machine, the backends and the objects, and say how to mend what is wrong."""
    if pods and process:
        raise typer.BadParameter("--pods checks every process, so leave this out", param_hint="--process")
    if reach and not (pods or process):
        raise typer.BadParameter("add --pods or --process, to say from where", param_hint="--reach")
    # A trial pod's arguments are no place for a password.
    if not all(re.fullmatch(r"https?://[-\w.]+(:\d+)?(/\S*)?", url) for url in reach or ()):
        raise typer.BadParameter("write a URL such as https://api.example.com, with no password", param_hint="--reach")

    from godotz.cli.doctor.checks import run_checks
    from godotz.cli.doctor.report import as_termination_message

    checks = run_checks(process, reach or [], timeout if pods else None, namespace)
    if report:
        report.write_text(as_termination_message(checks))
    rows = [(check.verdict, check.name, check.detail.replace("\n", " ")) for check in checks]
    show(output, [check._asdict() for check in checks], table(rows))
    if any(check.verdict == "failed" for check in checks):
        raise typer.Exit(1)
