"""The quotas in `omc spend`. They are read from the keys' status, since a team may not read the gate."""

from godotz.api.values import Json, dollars
from godotz.api.virtualkey import showing_quotas
from godotz.cli.output import Format, show, table
from godotz.cli.spend.report import ReportFormat, write_csv

_FIELDS = ("period", "isDefault", "spentUSD", "remainingUSD", "resetsAt")


def quota_rows(keys: list[Json]) -> list[Json]:
    quotas = {namespace: status["quota"] for namespace, status in showing_quotas(keys).items()}
    return [
        {"namespace": namespace, "quotaUSD": quota["usd"]} | {field: quota.get(field) for field in _FIELDS}
        for namespace, quota in sorted(quotas.items())
    ]


def quota_table(rows: list[Json]) -> str:
    cells = [
        [
            row["namespace"],
            dollars(row["quotaUSD"]) + (" (default)" if row["isDefault"] else ""),
            row["period"] or "life",
            dollars(row["spentUSD"]),
            dollars(row["remainingUSD"]),
            row["resetsAt"] or "never",
        ]
        for row in rows
    ]
    return table([["NAMESPACE", "QUOTA", "PERIOD", "SPENT", "REMAINING", "RESETS"], *cells])


def show_quotas(rows: list[Json], output: ReportFormat) -> None:
    if output is ReportFormat.CSV:
        write_csv(["namespace", "quotaUSD", *_FIELDS], rows)
    else:
        show(Format(output), rows, quota_table(rows) if rows else "No VirtualKey here is under a quota.")
