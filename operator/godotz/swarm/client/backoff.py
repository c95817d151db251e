"""When a model call that has failed is tried again, and when it is given up."""

import random
from dataclasses import dataclass, replace
from typing import Self

from godotz.errors import StalledError

PAID_TRIES = 4
_LONGEST_PAUSE_SECONDS = 20
_LONGEST_PAUSE_FOR_GATEWAY_SECONDS = 10
# With less time than this, a try would be paid for and not be heard out.
_SHORTEST_TRY_SECONDS = 1


@dataclass(eq=False)
class TemporaryError(Exception):
    """The same call may succeed later."""

    message: str
    waits_for: str = "its provider"
    reason: str = "ProviderError"
    """Of the agent's failure, if this lasts."""
    retry_after: float = 0
    may_be_paid: bool = False
    stops_clock: bool = False
    """An outage of godotz's own takes none of the agent's time."""
    is_secondhand: bool = False
    """The gateway has not asked the provider, because of an earlier answer."""
    is_pause: bool = False
    """The run is paused, which is no outage."""


@dataclass(frozen=True)
class Backoff:
    """What the failed tries of one turn have come to. It passes through Temporal, so add fields with defaults."""

    seconds: float = 0
    """Of the agent's time, up to the end of the pause."""
    pause: float = 0
    failures: int = 0
    paid_tries: int = 0
    reason: str = ""
    last_answer: str = ""
    is_gateway_down: bool = False

    def after(self, error: TemporaryError, seconds: float, agent_left: float, run_left: float) -> Self:
        """For a try that took `seconds`, and left the agent and the run that much. Raises if it was the last."""
        last_answer = (error.is_secondhand and not self.is_gateway_down and self.last_answer) or error.message
        paid_tries = self.paid_tries + error.may_be_paid
        if paid_tries >= PAID_TRIES:
            raise StalledError(error.reason, f"{paid_tries} tries failed, and each may have cost money. {last_answer}")

        longest = _LONGEST_PAUSE_FOR_GATEWAY_SECONDS if error.stops_clock else _LONGEST_PAUSE_SECONDS
        growth = 3 ** (paid_tries - 1) if error.may_be_paid else 2 ** min(self.failures, 10)
        left = run_left if error.stops_clock else min(agent_left, run_left)
        spare = left - error.retry_after - _SHORTEST_TRY_SECONDS
        if spare < _SHORTEST_TRY_SECONDS:
            limit = "the run's budget.seconds" if left == run_left else "its timeoutSeconds"
            asked = f", which asks for another {error.retry_after:,.0f} s" if error.retry_after else ""
            raise StalledError(error.reason, f"{limit} ends its wait for {error.waits_for}{asked}. {last_answer}")
        pause = error.retry_after + random.uniform(0.5, 1) * min(growth, longest, spare)
        return replace(
            self,
            seconds=self.seconds + (0 if error.stops_clock else seconds + pause),
            pause=pause,
            failures=self.failures + 1,
            paid_tries=paid_tries,
            reason=error.reason,
            last_answer=last_answer,
            is_gateway_down=error.stops_clock,
        )
