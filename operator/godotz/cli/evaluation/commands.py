"""`omc eval`: its commands and their options."""

from pathlib import Path
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.connection import with_cluster
from godotz.cli.output import Format, FormatOption, NamespaceOption, say, say_json, show
from godotz.cli.swarm.commands import RunArgument, TtlOption

commands = typer.Typer()
evaluation = typer.Typer(help="Run a swarm's cases, compare variants, and capture new cases.", no_args_is_help=True)
commands.add_typer(evaluation, name="eval")

BELOW_THRESHOLD = 1
UNMEASURED = 3
_RESULTS = Path(".omc/eval")

TargetArgument = Annotated[str, typer.Argument(metavar="FILE|NAME", help="A swarm file, or a Swarm in the cluster.")]
CasesOption = Annotated[
    list[str] | None, typer.Option("--case", help="Only this case, by its name or number. Repeatable.")
]
BudgetOption = Annotated[
    float | None,
    typer.Option(min=0, max=1_000_000, help="US dollars for all runs. Default: evaluation.budget."),
]
ResultsOption = Annotated[Path, typer.Option("--to", help="The folder that gets the results, with the answers.")]
HeldOutOption = Annotated[bool, typer.Option("--held-out", help="Also show the answers to held-out cases.")]


@evaluation.command()
def run(
    target: TargetArgument,
    case: CasesOption = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="The mean score below which it exits with 1.")] = 1,
    budget: BudgetOption = None,
    junit: Annotated[Path | None, typer.Option(dir_okay=False, help="Also write a JUnit XML report there.")] = None,
    ttl: TtlOption = None,
    to: ResultsOption = _RESULTS,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Run and score a Swarm's cases, delivering nothing. It exits with 3 if one could not be measured."""
    from godotz.cli.evaluation import views
    from godotz.cli.evaluation.measuring import Plan, measure
    from godotz.cli.evaluation.subject import BASELINE, Subject

    subject = Subject.named(target, namespace)
    plan = Plan(subject, subject.cases(case or []), [BASELINE], subject.budget(budget), ttl, to)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.unlink(missing_ok=True)  # an earlier report must not pass for this one's
    results = with_cluster(lambda kube: measure(kube, plan))
    passed = results.reaches(min_score)
    show(output, {"passed": passed, "minScore": min_score} | views.as_json(results), views.of_run(results, min_score))
    if junit:
        junit.write_bytes(views.as_junit(results, min_score))
    if not passed:
        raise typer.Exit(BELOW_THRESHOLD if results.is_complete else UNMEASURED)


@evaluation.command()
def compare(
    target: TargetArgument,
    model: Annotated[list[str] | None, typer.Option(metavar="[AGENT=]ROUTE", help="Another model.")] = None,
    prompt: Annotated[list[str] | None, typer.Option(metavar="[AGENT=]TEXT|@FILE", help="Another prompt.")] = None,
    harness: Annotated[
        list[str] | None, typer.Option(metavar="[AGENT=]NAME", help="Another harness, or none for the built-in loop.")
    ] = None,
    patch: Annotated[list[str] | None, typer.Option(help="Several changes at once, as YAML, JSON or @FILE.")] = None,
    case: CasesOption = None,
    budget: BudgetOption = None,
    ttl: TtlOption = None,
    to: ResultsOption = _RESULTS,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Try other models, prompts or harnesses on the same cases. Each option is one variant, and can be repeated."""
    from godotz.cli.evaluation import views
    from godotz.cli.evaluation.measuring import Plan, measure
    from godotz.cli.evaluation.subject import Subject
    from godotz.cli.evaluation.variants import variants_of

    subject = Subject.named(target, namespace)
    cases = subject.cases(case or [])
    variants = variants_of(
        subject, {"model": model or [], "prompt": prompt or [], "harness": harness or []}, patch or []
    )
    plan = Plan(subject, cases, variants, subject.budget(budget), ttl, to)
    results = with_cluster(lambda kube: measure(kube, plan))
    show(output, views.as_json(results), views.of_comparison(results))
    if not results.is_complete:
        raise typer.Exit(UNMEASURED)


@evaluation.command("show")
def show_answers(
    path: Annotated[Path, typer.Argument(metavar="[FILE]", help="Results, or a folder for its newest.")] = _RESULTS,
    case: CasesOption = None,
    held_out: HeldOutOption = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show what each trial of an earlier run or comparison has answered."""
    from godotz.cli.evaluation import results, views

    views.show_answers(results.load(path).answers, case or [], held_out, output)


@evaluation.command()
def capture(
    run: RunArgument = None,
    name: Annotated[str | None, typer.Option(help="Of the case. Default: the run's.")] = None,
    expect: Annotated[
        str | None,
        typer.Option(
            metavar="SCORER[=TEXT|@FILE]", help="exact, judge or cmd from the run, or any scorer and a value."
        ),
    ] = None,
    held_out: Annotated[bool, typer.Option("--held-out", help="Hide the case from proposers.")] = False,
    to: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The Swarm's file to add it to. Default: print it.")
    ] = None,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    output: FormatOption = Format.TEXT,
) -> None:
    """Turn a run into a case, with its input, its commit and a scorer."""
    from godotz.cli.evaluation.capture import add_to, case_of, recorded
    from godotz.files.writer import to_yaml

    found = with_cluster(lambda kube: recorded(kube, namespace, run))
    case = case_of(found, name, expect, held_out)
    if to:
        add_to(to, case, found.run.spec.swarm, namespace)
    if output is Format.JSON:
        say_json(case)
    elif to:
        say(f"Added the case '{case['name']}' to {to}, scored by {next(iter(case['expect']))}.")
    else:
        print(to_yaml([[case]]), end="")
