"""The operator and the worker. Their backends come from the environment; see `godotz.settings`."""

import re
from functools import partial
from typing import Annotated, overload

import typer

from godotz.api.values import LABEL
from godotz.common import process

commands = typer.Typer()

HealthOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Answer /health/liveness and /health/readiness here.")
]
MetricsOption = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")]


@overload
def address(text: str) -> process.Address: ...
@overload
def address(text: None) -> None: ...
def address(text: str | None) -> process.Address | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise typer.BadParameter(f"'{text}' is not an address such as 127.0.0.1:4000")
    return host.strip("[]"), int(port)


@commands.command()
def operator(
    health: HealthOption = None,
    metrics: MetricsOption = None,
    outputs: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve each namespace its own data here.")
    ] = None,
    webhooks: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Take signed webhooks here.")] = None,
) -> None:
    """Run the operator, which reconciles the objects and starts runs."""
    from godotz.controllers.main import Addresses, serve
    from godotz.controllers.services.restore_pause import RestoreBegan

    process.serve_metrics(address(metrics))
    try:
        process.run(partial(serve, Addresses(address(health), address(outputs), address(webhooks))), address(health))
    except RestoreBegan:
        process.start_afresh()


@commands.command()
def worker(
    health: HealthOption = None,
    metrics: MetricsOption = None,
    slots: Annotated[int, typer.Option(min=1, help="How many model calls to have under way at once.")] = 100,
    sandboxes: Annotated[int, typer.Option(min=1, help="How many commands and tool calls to run at once.")] = 16,
    role: Annotated[list[str] | None, typer.Option(help="Also take the agents that are placed on this role.")] = None,
    require_sandbox: Annotated[
        bool, typer.Option("--require-sandbox", help="Stay unready if the sandbox does not work.")
    ] = False,
) -> None:
    """Run a worker, which executes swarms."""
    from godotz.worker.main import serve

    if wrong := next((each for each in role or () if not re.fullmatch(LABEL, each)), None):
        raise typer.BadParameter(
            f"'{wrong}' is not a role; use lower-case letters, digits and '-'", param_hint="--role"
        )
    process.serve_metrics(address(metrics))
    process.run(partial(serve, slots, sandboxes, role or [], require_sandbox), address(health))
