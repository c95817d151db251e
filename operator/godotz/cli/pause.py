"""`omc pause` and `omc resume`, and the same for one run under `omc swarm`."""

from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api.base import Ref
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.connection import with_cluster
from godotz.cli.output import complain, say
from godotz.errors import count

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()
run_commands = typer.Typer()

_PATIENCE_SECONDS = 15
_Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help=f"Default: {DEFAULT_NAMESPACE}.")]
_All = Annotated[bool, typer.Option("--all-namespaces", "-A", help="The whole cluster.")]
_Reason = Annotated[str, typer.Option(help="Why. It is shown to all whom the pause concerns.")]
_Timeout = Annotated[int, typer.Option(min=3, metavar="SECONDS", help="How long to wait for the operator.")]
_Run = Annotated[str, typer.Argument(metavar="RUN", help="From `omc swarm status`.")]


@commands.command()
def pause(
    namespace: _Namespace = None, everywhere: _All = False, reason: _Reason = "", timeout: _Timeout = _PATIENCE_SECONDS
) -> None:
    """Stop all work and spending of a namespace or the cluster. Runs wait, with their clocks stopped."""
    from godotz.pausing import actions

    chosen = _chosen(namespace, everywhere)
    paused = with_cluster(lambda kube: actions.pause(kube, chosen, reason, timeout))
    say(paused.pause.message if paused.is_new else f"Nothing has changed. {paused.pause.message}")
    say(f"The pause is in force, and holds {count(len(paused.waiting) + len(paused.behind), 'run')} under way.")
    if not (namespace or everywhere):
        say("Other namespaces go on. To stop them all, run: omc pause -A")
    if paused.behind:
        runs = count(len(paused.behind), "run")
        complain(f"The operator has yet to stop the clocks of {runs}, such as {paused.behind[0]}. Run: omc doctor")


@commands.command()
def resume(namespace: _Namespace = None, everywhere: _All = False, timeout: _Timeout = _PATIENCE_SECONDS) -> None:
    """Lift the pause of a namespace or the cluster."""
    from godotz.pausing import actions
    from godotz.pausing.records import scope_of, subject_of

    chosen = _chosen(namespace, everywhere)

    async def lift(kube: "Kube") -> None:
        was_paused = await actions.resume(kube, chosen, timeout)
        subject = subject_of(scope_of(chosen))
        say(f"{subject} is resumed." if was_paused else f"{subject} has no pause of its own.")
        for message in await actions.messages(kube, chosen):
            say(f"Another pause still holds. {message}")

    with_cluster(lift)


@run_commands.command("pause")
def pause_run(
    name: _Run, namespace: _Namespace = None, reason: _Reason = "", timeout: _Timeout = _PATIENCE_SECONDS
) -> None:
    """Pause a run and its child runs, with their clocks stopped."""
    from godotz.pausing import actions

    ref = Ref("SwarmRun", _chosen(namespace, False) or "", name)
    run = with_cluster(lambda kube: actions.pause_run(kube, ref, reason, timeout))
    say(f"{ref} has already ended." if run.is_finished else run.status.summary)


@run_commands.command("resume")
def resume_run(name: _Run, namespace: _Namespace = None, timeout: _Timeout = _PATIENCE_SECONDS) -> None:
    """Let a paused run go on."""
    from godotz.pausing import actions

    ref = Ref("SwarmRun", _chosen(namespace, False) or "", name)
    run = with_cluster(lambda kube: actions.resume_run(kube, ref, timeout))
    if other := run.status.condition("Paused"):
        say(f"Another pause still holds. {other.message}")
    else:
        say(f"{ref} has ended." if run.is_finished else f"{ref} is resumed.")


def _chosen(namespace: str | None, everywhere: bool) -> str | None:
    """None stands for the cluster."""
    if namespace is not None and everywhere:
        raise typer.BadParameter("give either -n or -A")
    if namespace == "":  # an unset shell variable
        raise typer.BadParameter("-n needs the name of a namespace")
    return None if everywhere else namespace or DEFAULT_NAMESPACE
