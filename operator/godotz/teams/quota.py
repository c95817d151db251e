"""A namespace's quota in words."""

from godotz.api import VirtualKey
from godotz.api.base import Budget
from godotz.api.values import dollars


def describe_quota(quota: Budget | None, keys: list[VirtualKey]) -> str:
    """What is left is in each key's status, and not in the report, which would change with every call."""
    if quota is None:
        return "None, so only the keys' own budgets hold."
    text = f"{dollars(quota.usd)} {f'per {quota.period}' if quota.period else 'for life'}"
    figures = [key.status.quota for key in keys if key.status.quota]
    if not figures:
        return f"{text}."
    spent = max(each.spent_usd or 0 for each in figures)
    return f"{text}, of which {dollars(spent)} is spent and {dollars(max(quota.usd - spent, 0))} is left."
