"""`omc up`, `omc down` and `omc env`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from godotz.cli.output import Format, FormatOption, say, show, table
from godotz.errors import StalledError
from godotz.local.home import Home

commands = typer.Typer()


@commands.command()
def up(
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Return once it is ready, and leave it running.")
    ] = False,
    kubeconfig: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Use this cluster in place of the embedded one.")
    ] = None,
    small_model: Annotated[
        bool, typer.Option("--small-model", help="Also serve SmolLM2-360M, for trying things without a provider.")
    ] = False,
    store: Annotated[
        str | None,
        typer.Option(metavar="s3://BUCKET", help="Keep runs' files there from now on. It reads AWS_* variables."),
    ] = None,
    database: Annotated[
        str | None, typer.Option(metavar="postgresql://URL", help="Keep the audit trail there from now on.")
    ] = None,
) -> None:
    """Start Kubernetes, Temporal, Redis, the operator, the gateway and a worker on loopback."""
    from godotz.local import stack

    home = Home.from_environment()
    if home.is_running():
        running = home.load()
        if (
            store not in (None, running.store)
            or database not in (None, running.database)
            or (small_model and not running.small_model)
            or (kubeconfig and str(kubeconfig.absolute()) != running.kubeconfig)
        ):
            raise StalledError("AlreadyRunning", "The stack is running with other options. Run `omc down` first.")
        stack.wait_until_ready(home)
        _describe(home, "godotz is already up.")
        return
    stack.prepare(home, kubeconfig, small_model, store, database)
    started = time.monotonic()

    def announce() -> None:
        _describe(home, f"godotz is up after {time.monotonic() - started:.0f} s.")

    if detach:
        stack.detach(home, say)
        announce()
    else:
        stack.run(home, say, announce)


def _describe(home: Home, headline: str) -> None:
    stack = home.load()
    rows = [
        ("  Gateway", f"http://{stack.address('gateway')}/v1"),
        ("  Temporal", f"http://{stack.address('temporal-ui')}"),
        ("  Webhooks", f"http://{stack.address('webhooks')}/hooks/"),
        ("  Metrics", " ".join(stack.address(f"{name}-metrics") for name in ("operator", "gateway", "worker"))),
        ("  State and logs", home.root),
    ]
    say(f'{headline}\n{table(rows)}\nFor kubectl, run: eval "$(omc env)"')


@commands.command()
def down() -> None:
    """Stop the embedded stack. Its state stays."""
    from godotz.local import stack

    home = Home.from_environment()
    if home.is_running():
        say("Stopping. Model calls in flight get up to two minutes to finish.")
    say(f"Stopped. The state is kept in {home.root}." if stack.stop(home) else "The stack is not running.")


@commands.command()
def env(output: FormatOption = Format.TEXT) -> None:
    """Print the exports that point kubectl and other tools at the embedded stack."""
    home = Home.from_environment()
    stack = home.load()
    if not stack.ports:
        raise StalledError("NoCluster", f"There is no stack in {home.root}. Run `omc up --detach`.")
    variables = {name.value: value for name, value in home.settings(stack).items()} | {"PATH": home.search_path()}
    show(output, variables, "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()))
