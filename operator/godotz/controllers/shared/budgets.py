"""How much of a key's budget or of a namespace's quota is gone, by the ledger."""

from dataclasses import dataclass
from datetime import UTC, datetime

from godotz.api.base import Budget
from godotz.api.values import dollars, timestamp
from godotz.ledger.ledger import Account, Balance, Ledger, Limit
from godotz.ledger.periods import period_end
from godotz.routing.prices import to_nano, to_usd

LOW_PERCENT = 80


@dataclass(frozen=True)
class BudgetUse:
    budget: Budget
    balance: Balance
    has_refused: bool
    """The last part of a budget is smaller than a request's bound, so it is never spent."""
    ends: datetime | None

    @property
    def spent_usd(self) -> float:
        return to_usd(self.balance.settled)

    @property
    def remaining_usd(self) -> float:
        return to_usd(max(to_nano(self.budget.usd) - self.balance.settled, 0))

    @property
    def resets_at(self) -> str | None:
        return timestamp(self.ends) if self.ends else None

    @property
    def is_exhausted(self) -> bool:
        return self.has_refused or not self.remaining_usd

    def has_reached(self, percent: int) -> bool:
        spent = self.balance.settled
        return spent > 0 and (self.is_exhausted or 100 * spent >= percent * to_nano(self.budget.usd))

    def __str__(self) -> str:
        return f"{dollars(self.spent_usd)} of {dollars(self.budget.usd)}"


async def use_of_key(key_id: str, budget: Budget, ledger: Ledger) -> BudgetUse:
    return await _use(Account("key", key_id, Limit.of(budget)), budget, ledger)


async def use_of_quota(namespace: str, quota: Budget, ledger: Ledger) -> BudgetUse:
    return await _use(Account("namespace", namespace, Limit.of(quota)), quota, ledger)


async def _use(account: Account, budget: Budget, ledger: Ledger) -> BudgetUse:
    ends = period_end(budget.period, datetime.now(UTC)) if budget.period else None
    balance = await ledger.balance(account)
    is_low = 100 * balance.settled >= LOW_PERCENT * to_nano(budget.usd)
    return BudgetUse(budget, balance, is_low and await ledger.has_refused(account), ends)
