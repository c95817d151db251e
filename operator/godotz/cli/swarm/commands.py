"""`omc swarm`: its commands and their options. `runs` talks to the cluster, and `run_view` shows the result."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.swarm import LONGEST_TTL
from godotz.api.swarmrun import LONGEST_INSTRUCTION, LONGEST_REASON, Decision
from godotz.api.values import seconds
from godotz.cli.connection import with_cluster
from godotz.cli.output import Format, FormatOption, NamespaceOption, complain, say_json
from godotz.cli.pause import run_commands as pause_commands
from godotz.cli.validate import PathsArgument, read, report

commands = typer.Typer()
swarm = typer.Typer(help="Check, run and follow swarms.", no_args_is_help=True)
commands.add_typer(swarm, name="swarm")
swarm.add_typer(pause_commands)

RunArgument = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run, or a Swarm for its newest run. Default: the newest of all."),
]
IdsArgument = Annotated[list[str], typer.Argument(metavar="ID...", help="From `omc swarm approvals`.")]
KeyOption = Annotated[
    Path | None,
    typer.Option(help="Signs the answer to a sign-off: a private key, or the public half of one in ssh-agent."),
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before signing.")]
FullOption = Annotated[bool, typer.Option("--full", help="Show a sign-off's long and binary inputs whole.")]
DirectoryOption = Annotated[Path, typer.Option("--to", help="Where each run gets a folder for its outputs.")]
OUTPUTS = Path(".omc/swarm-outputs")
AllOption = Annotated[bool, typer.Option("--all", help="All runs of the namespace.")]
SelectorOption = Annotated[
    str | None, typer.Option("--selector", "-l", help="The runs with these labels, as for kubectl.")
]
EverywhereOption = Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")]


def _lifetime(text: str) -> int:
    written = f"{text}s" if text.isdecimal() else text
    if not re.fullmatch(r"([0-9]{1,10}[smhd])+", written) or seconds(written) > LONGEST_TTL:
        raise typer.BadParameter("write seconds or a duration such as 24h, of less than 68 years")
    return int(seconds(written))


TtlOption = Annotated[
    int | None,
    typer.Option(
        "--ttl", parser=_lifetime, metavar="SECONDS|24h", help="Deletes the run and its files this long after its end."
    ),
]


def _is_bulk(name: str | None, every: bool, selector: str | None, everywhere: bool, *, changes_runs: bool) -> bool:
    is_bulk = every or everywhere or selector is not None
    if name and is_bulk:
        raise typer.BadParameter("give a name, or --all, -l and -A, and not both", param_hint="RUN")
    if every and selector:
        raise typer.BadParameter("give either --all or a selector", param_hint="--all")
    if changes_runs and is_bulk and not (every or (selector or "").strip()):  # such as a variable that is not set
        raise typer.BadParameter("say which runs, with --all or a selector that is not empty", param_hint="RUN")
    return is_bulk


@swarm.command()
def validate(paths: PathsArgument, output: FormatOption = Format.TEXT) -> None:
    """Check swarm files, with the cluster's routes for the family rule if a cluster answers."""
    from godotz.cli.swarm.plans import cluster_routes
    from godotz.files.review import review

    loaded = read(paths)
    review(loaded, () if loaded.problems else cluster_routes(each.ref.namespace for each in loaded.manifests).routes)
    report(loaded, output)


@swarm.command()
def run(
    target: Annotated[str, typer.Argument(metavar="FILE|NAME", help="A swarm file, or a Swarm in the cluster.")],
    input_: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="JSON|KEY=VALUE", help="Replaces keys of the Swarm's input. Repeatable."),
    ] = None,
    file: Annotated[
        list[str] | None, typer.Option(metavar="KEY=PATH", help="Sets a key of the input to a text file or an image.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the run's name, and do not wait.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, models and worst-case cost, and run nothing.")
    ] = False,
    ttl: TtlOption = None,
    to: DirectoryOption = OUTPUTS,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Start a run, show its progress, and fetch its outputs."""
    from godotz.cli.swarm import plans, runs
    from godotz.cli.swarm.run_input import checked_input

    run_input = checked_input(target, input_ or [], file or [], namespace, is_dry_run=dry_run)
    if dry_run:
        plans.show_dry_run(target, run_input, namespace, output)
        return
    manifest = runs.new_run(target, run_input or None, namespace, ttl)
    if not with_cluster(lambda kube: runs.run(kube, manifest, None if detach else to, output)):
        raise typer.Exit(1)


@swarm.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run, or a Swarm for its newest run.")] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow until the run ends.")] = False,
    every: AllOption = False,
    selector: SelectorOption = None,
    everywhere: EverywhereOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show one run's agents, or list the runs."""
    from godotz.cli.swarm import bulk, runs

    if _is_bulk(name, every, selector, everywhere, changes_runs=False):
        if watch:
            raise typer.BadParameter(
                "follows one run; name it, or use `kubectl get swarmruns -w`", param_hint="--watch"
            )
        with_cluster(lambda kube: bulk.status(kube, "" if everywhere else namespace, selector or "", output))
    elif not with_cluster(lambda kube: runs.status(kube, namespace, name, watch, output)):
        raise typer.Exit(1)


@swarm.command()
def logs(
    name: RunArgument = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    agent: Annotated[str | None, typer.Option(help="Only this agent.")] = None,
    prompts: Annotated[bool, typer.Option("--prompts", help="Also what each model was told.")] = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Print a run's model calls with their cost, its messages, and its tool calls with their results."""
    from godotz.cli.swarm import runs

    with_cluster(lambda kube: runs.logs(kube, namespace, name, follow, agent, prompts, output))


@swarm.command()
def say(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a Swarm for its run that is under way.")],
    text: Annotated[str, typer.Argument(help="The answer or instruction. Default, or with -: standard input.")] = "-",
    agent: Annotated[str | None, typer.Option(help="Default: the only one that asks, or coding agent at work.")] = None,
    question: Annotated[str | None, typer.Option(metavar="ID", help="The question to answer.")] = None,
    instruct: Annotated[
        bool, typer.Option("--instruct", help="Give an instruction, even if a question waits.")
    ] = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Answer an agent's question, or give a coding agent an instruction, which it gets before its next model call."""
    from godotz.cli.swarm.instructions import answer_or_instruct

    if question and (agent or instruct):
        raise typer.BadParameter("says who is meant; leave out --agent and --instruct", param_hint="--question")
    words = _instruction(text)
    with_cluster(
        lambda kube: answer_or_instruct(
            kube, namespace, name, words, agent=agent, question=question, is_instruction=instruct
        )
    )


def _instruction(text: str) -> str:
    if text == "-":
        if sys.stdin.isatty():
            complain("Type the text, and end it with Ctrl-D.")
        # Enough to know that it is too long, at four bytes to a character.
        text = sys.stdin.buffer.read(4 * LONGEST_INSTRUCTION + 1).decode(errors="replace")
    if len(text) > LONGEST_INSTRUCTION:
        raise typer.BadParameter(f"is longer than {LONGEST_INSTRUCTION:,} characters; shorten it", param_hint="TEXT")
    if not text.strip():
        raise typer.BadParameter("is empty; write it after the run's name, or pipe it in", param_hint="TEXT")
    return text.rstrip().encode(errors="replace").decode()


@swarm.command()
def outputs(
    name: RunArgument = None,
    to: DirectoryOption = OUTPUTS,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Write a run's outputs, transcripts and summary to a folder, also those of a run that failed."""
    from godotz.cli.swarm import runs

    with_cluster(lambda kube: runs.outputs(kube, namespace, name, to, output))


@swarm.command()
def cancel(
    name: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run or a Swarm. Default: the only run under way.")
    ] = None,
    every: AllOption = False,
    selector: SelectorOption = None,
    everywhere: EverywhereOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Stop a run. Its key stops working at once, and its outputs stay."""
    from godotz.cli.swarm import bulk, runs

    if not _is_bulk(name, every, selector, everywhere, changes_runs=True):
        with_cluster(lambda kube: runs.cancel(kube, namespace, name))
    elif not with_cluster(lambda kube: bulk.cancel(kube, "" if everywhere else namespace, selector or "")):
        raise typer.Exit(1)


@swarm.command()
def retry(
    name: RunArgument = None,
    budget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=NUMBER", help="Replaces usd, tokens, seconds or toolCalls of its budget. Repeatable."
        ),
    ] = None,
    ttl: TtlOption = None,
    every: AllOption = False,
    selector: SelectorOption = None,
    everywhere: EverywhereOption = False,
    to: DirectoryOption = OUTPUTS,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Resume a failed run as a new one. What it had finished is not paid for again."""
    from godotz.cli.swarm import bulk, runs
    from godotz.cli.swarm.run_input import checked_budget

    ceilings = checked_budget(budget or [])
    if _is_bulk(name, every, selector, everywhere, changes_runs=True):
        scope = "" if everywhere else namespace
        has_succeeded = with_cluster(lambda kube: bulk.retry(kube, scope, selector or "", ceilings, ttl, output))
    else:
        has_succeeded = with_cluster(lambda kube: runs.retry(kube, namespace, name, ceilings, ttl, to, output))
    if not has_succeeded:
        raise typer.Exit(1)


@swarm.command()
def promote(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run that has succeeded, or a Swarm for its newest.")],
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Print a run's plan as a Swarm, which does the same work again with no planning call."""
    from godotz.cli.swarm import promotion
    from godotz.files.writer import to_yaml

    manifest = with_cluster(lambda kube: promotion.promote(kube, namespace, name))
    if output is Format.JSON:
        say_json(manifest)
    else:
        print(to_yaml([manifest]), end="")


@swarm.command()
def approvals(
    name: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run or a Swarm. Default: all.")] = None,
    full: FullOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show what waits for a person: questions, tool calls with their arguments, and sign-offs with inputs and diff."""
    from godotz.cli.swarm.approvals import pending

    with_cluster(lambda kube: pending(kube, namespace, name, output, is_full=full))


@swarm.command()
def approve(
    ids: IdsArgument,
    reason: Annotated[str | None, typer.Option(help="For the audit trail, and a sign-off's output.")] = None,
    key: KeyOption = None,
    yes: YesOption = False,
    full: FullOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Let waiting tool calls and sign-offs go ahead."""
    from godotz.cli.swarm.approvals import SigningKey, decide

    answer = _answer(True, reason)
    signing_key = SigningKey(key, asks_first=not yes, is_full=full) if key else None
    if not with_cluster(lambda kube: decide(kube, namespace, ids, answer, signing_key)):
        raise typer.Exit(1)


@swarm.command()
def deny(
    ids: IdsArgument,
    reason: Annotated[str | None, typer.Option(help="What the model is told, or why the sign-off fails.")] = None,
    key: KeyOption = None,
    yes: YesOption = False,
    full: FullOption = False,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Refuse waiting tool calls or questions, whose models are told so and go on, or sign-offs, which fail."""
    from godotz.cli.swarm.approvals import SigningKey, decide

    answer = _answer(False, reason)
    signing_key = SigningKey(key, asks_first=not yes, is_full=full) if key else None
    if not with_cluster(lambda kube: decide(kube, namespace, ids, answer, signing_key)):
        raise typer.Exit(1)


def _answer(approve: bool, reason: str | None) -> Decision:
    if reason and len(reason) > LONGEST_REASON:
        raise typer.BadParameter(f"is longer than {LONGEST_REASON:,} characters; shorten it", param_hint="--reason")
    return Decision(approve=approve, reason=reason.encode(errors="replace").decode() if reason else None)


@swarm.command()
def graph(
    target: Annotated[str, typer.Argument(metavar="FILE|NAME")],
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Print the agents as a Mermaid flowchart, or their topology as JSON."""
    from godotz.cli.swarm import plans

    plans.graph(target, namespace, output)
