"""`omc spend` and `omc ledger`."""

from enum import StrEnum
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.cli.connection import with_cluster
from godotz.cli.output import NamespaceOption
from godotz.cli.spend.quotas import quota_rows, quota_table, show_quotas
from godotz.cli.spend.report import ReportFormat, show_report
from godotz.cli.spend.span import SinceOption, UntilOption, check_span, in_words
from godotz.runs.spend import current_lines

commands = typer.Typer()
ledger = typer.Typer(help="Look after the record of spend.", no_args_is_help=True)
commands.add_typer(ledger, name="ledger")


class Grouping(StrEnum):
    DAY = "day"
    NAMESPACE = "namespace"
    KEY = "key"
    SWARM = "swarm"
    MODEL = "model"
    PULL_REQUEST = "pull-request"


@commands.command()
def spend(
    by: Annotated[
        list[Grouping] | None, typer.Option(help="What to sum by; may be repeated. Default: key, swarm and model.")
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A")] = False,
    only_quotas: Annotated[bool, typer.Option("--quotas", help="Report only the namespaces' quotas.")] = False,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="How to print the result.")
    ] = ReportFormat.TEXT,
) -> None:
    """Report what each key has spent, now or in the past, or what each pull request has cost."""
    if only_quotas and (by or since or until):
        raise typer.BadParameter("it shows the current period; drop --by, --since and --until", param_hint="--quotas")
    by = by or [Grouping.KEY, Grouping.SWARM, Grouping.MODEL]
    groupings = [each.value for each in Grouping if each in by]
    only = None if everywhere else namespace or None
    check_span(since, until)
    if only_quotas:
        show_quotas(quota_rows(with_cluster(lambda kube: kube.list("VirtualKey", only or ""))), output)
    elif Grouping.PULL_REQUEST in by:
        from godotz.cli.spend.pull_requests import pull_requests, show_spend

        if set(by) - {Grouping.PULL_REQUEST, Grouping.SWARM}:
            message = "pull-request goes with swarm, but not with key or model, day or namespace"
            raise typer.BadParameter(message, param_hint="--by")
        show_spend(pull_requests(only, since, until), output, by_swarm=Grouping.SWARM in by)
    elif since or until or Grouping.DAY in by:
        from godotz.audit.spend import SpendQuery, sum_spend
        from godotz.cli.spend.history import past_lines
        from godotz.teams.stores import Served

        query = SpendQuery.model_validate({"by": groupings, "namespace": only, "since": since, "until": until})
        lines = past_lines(query, sum_spend, Served.spend)
        show_report(lines, groupings, output, f"These are the calls that ended {in_words(since, until)}.")
    else:
        keys = with_cluster(lambda kube: kube.list("VirtualKey", only or ""))
        quotas = quota_rows(keys)
        show_report(current_lines(keys), groupings, output, quota_table(quotas) if quotas else "")


@ledger.command()
def accept(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the checkpoint, and accept nothing.")] = False,
) -> None:
    """Open the keys again from the operator's last checkpoint, after Redis has lost the ledger."""
    from godotz.cli.spend.checkpoint import accept_checkpoint

    with_cluster(lambda kube: accept_checkpoint(kube, dry_run))
