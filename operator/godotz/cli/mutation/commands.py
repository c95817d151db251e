"""`omc mutation`: its commands and their options."""

from pathlib import Path
from typing import Annotated

import typer

from godotz.api.base import Ref
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.connection import with_cluster
from godotz.cli.evaluation.commands import CasesOption, HeldOutOption
from godotz.cli.output import Format, FormatOption, NamespaceOption
from godotz.common.extras import Extra

commands = typer.Typer()
mutation = typer.Typer(help="Propose, measure, approve and undo changes to swarms.", no_args_is_help=True)
commands.add_typer(mutation, name="mutation")

WaitOption = Annotated[bool, typer.Option("--wait", "-w", help="Follow its verification. Exit with 1 if it fails.")]


@mutation.command()
def propose(
    target: Annotated[str, typer.Argument(help="A Swarm, or modelroute/NAME, or configmap/NAME.")],
    patch: Annotated[str, typer.Option(help="A merge patch as YAML or JSON, or @FILE.")],
    rationale: Annotated[str | None, typer.Option(help="Why.")] = None,
    name: Annotated[str | None, typer.Option(help="Default: the target's, with a suffix.")] = None,
    wait: WaitOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Submit a change. It is classified and measured, and promoted if it is better and minor or approved."""
    from godotz.cli.mutation import actions

    spec = {"target": actions.target_of(target), "patch": actions.patch_of(patch), "rationale": rationale}
    if not with_cluster(lambda kube: actions.propose(kube, namespace, name, spec, wait)):
        raise typer.Exit(1)


@commands.command()
@mutation.command()
def evolve(
    swarm: str,
    budget: Annotated[float, typer.Option(min=0, max=1_000_000, help="US dollars for the whole search.")] = 1,
    runs: Annotated[int, typer.Option(min=1, help="About how many runs of a case to make.")] = 100,
    agent: Annotated[list[str] | None, typer.Option(help="Whose prompt. Default: all with one in the spec.")] = None,
    model: Annotated[str, typer.Option(help="The route that writes new prompts.")] = "omp/orchestrator",
    archive: Annotated[Path, typer.Option(help="Where each search leaves its candidates.")] = Path(".omc/evolve"),
    wait: WaitOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Search for better prompts on the cases that are not held out, and propose the best."""
    Extra.EVOLVE.require()
    from godotz.cli.mutation.evolve import Wish, search_and_propose

    wish = Wish(Ref("Swarm", namespace, swarm), budget, runs, agent or [], model, archive)
    if not with_cluster(lambda kube: search_and_propose(kube, wish, wait)):
        raise typer.Exit(1)


@mutation.command()
def diff(name: str, namespace: NamespaceOption = DEFAULT_NAMESPACE, output: FormatOption = Format.TEXT) -> None:
    """Show the change, the scores of each case, and the cost."""
    from godotz.cli.mutation import actions

    with_cluster(lambda kube: actions.diff(kube, Ref("Mutation", namespace, name), output))


@mutation.command()
def answers(
    name: str,
    case: CasesOption = None,
    held_out: HeldOutOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show what each trial has answered, with and without the change. Answers are kept for 30 days."""
    from godotz.cli.evaluation import views
    from godotz.cli.mutation import actions

    kept = with_cluster(lambda kube: actions.answers(kube, Ref("Mutation", namespace, name)))
    views.show_answers(kept, case or [], held_out, output)


@mutation.command()
def approve(
    name: str,
    key: Annotated[Path, typer.Option(help="A private key, or the public half of one in ssh-agent.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Sign the patch, its base and its report. If any of them changes, the approval lapses."""
    from godotz.cli.mutation import actions

    with_cluster(lambda kube: actions.approve(kube, Ref("Mutation", namespace, name), key, ask=not yes))


@mutation.command()
def rollback(name: str, namespace: NamespaceOption = DEFAULT_NAMESPACE) -> None:
    """Undo its promotion for good, also when git has it or cannot be reached."""
    from godotz.cli.mutation import actions

    with_cluster(lambda kube: actions.rollback(kube, Ref("Mutation", namespace, name)))
