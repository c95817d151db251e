"""The Mutations of one namespace that are measured together: those of the same target, against the same base.

Each keeps its own Review, runs its own trials and reads the others' Reviews, so none depends on another's survival.
"""

import asyncio
from dataclasses import dataclass
from weakref import WeakValueDictionary

from godotz.api.base import Ref
from godotz.api.mutation import CaseScores
from godotz.api.securitygate import MutationPolicy
from godotz.controllers.mutation import trial_runs
from godotz.controllers.runtime.context import Context
from godotz.errors import WaitingError, count
from godotz.evolution import verdict
from godotz.evolution.edits import Edit
from godotz.evolution.overlay import Review
from godotz.evolution.rivals import Entrant, Standing

MOST_AT_ONCE = 8
# Two that arrive at once must not both take themselves for the first.
_entering: WeakValueDictionary[Ref, asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class Contest:
    own: Review
    others: list[Review]
    """Also those that have ended, whose scores of the incumbent still hold."""
    live: list[Review]
    """Those of them that are being measured, or wait for a verdict or an approval."""
    cases: int

    def is_measured(self, review: Review) -> bool:
        return len(scores_of(review)) == self.cases

    @property
    def unmeasured(self) -> list[Review]:
        return [each for each in self.live if not self.is_measured(each)]

    @property
    def runs_incumbent(self) -> bool:
        """The first that is still being measured does, for all."""
        return all(self.own.entrant.place < each.entrant.place for each in self.unmeasured)

    @property
    def measured_with(self) -> list[Review]:
        attempts = {each.attempt for each in self.entrants(self.own)}
        return [each for each in self.others if each.attempt in attempts]

    def entrants(self, review: Review) -> list[Entrant]:
        """With those that have arrived since. One that has left still counts, since it had its chance."""
        known = {each.attempt: each for each in review.entrants}
        for other in (self.own, *self.others):
            if other.attempt not in known and review.entrant in other.entrants:
                known[other.attempt] = other.entrant
        return list(known.values())

    def rivals(self, review: Review) -> list[Entrant]:
        return list(filter(review.entrant.is_rival_of, self.entrants(review)))

    def verdict_on(self, review: Review, policy: MutationPolicy) -> verdict.Verdict:
        return verdict.judge(scores_of(review), policy, len(self.rivals(review)))

    def standing(self, review: Review, policy: MutationPolicy) -> Standing:
        if review.report:  # a verdict stands, since a person may have signed it
            return Standing(review.entrant, review.report.gain or 0, True)
        gain, _, objection = self.verdict_on(review, policy)
        return Standing(review.entrant, gain, not objection)


def scores_of(review: Review) -> list[CaseScores]:
    if review.report:
        return review.report.cases
    return review.measurements.scores if review.measurements else []


def contest_of(review: Review, cases: int, context: Context) -> Contest:
    neighbours = [] if review.is_alone else _neighbours(review, context)
    others = [each for each in neighbours if each.entrants and not each.is_alone]
    return Contest(review, others, [each for each in others if _is_live(each, context)], cases)


def _neighbours(review: Review, context: Context) -> list[Review]:
    """Those of the same namespace, target and base."""
    target = review.target
    found = []
    for ref in context.objects.refs("Mutation", f"{target.kind}/{target.name}", "readiness"):
        is_neighbour = ref.namespace == review.about.namespace and ref != review.about
        other = context.objects.state(Review, ref) if is_neighbour else None
        if other and (other.target, other.base) == (target, review.base):
            found.append(other)
    return found


def _is_live(review: Review, context: Context) -> bool:
    raw = context.objects.raw(review.about, "readiness") or {}
    conditions = raw.get("status", {}).get("conditions", ())
    is_stalled = any((each["type"], each["status"]) == ("Stalled", "True") for each in conditions)
    is_gone = not raw or raw["metadata"]["uid"] != review.uid or raw["metadata"].get("deletionTimestamp")
    # A rollback brings a promotion's base back.
    was_promoted = context.policy.overlay(review.target).promotion_of(review.about, review.uid, review.patch)
    return not (review.ending or is_stalled or is_gone or was_promoted)


async def enter(review: Review, edits: list[Edit], cases: int, deciding: int, context: Context) -> Review:
    """`deciding` is how many of the cases count for the gain."""
    async with _entering.setdefault(review.target, asyncio.Lock()):
        review = review.model_copy(update={"is_alone": _is_of_earlier_release(review, context)})
        contest = contest_of(review, cases, context)
        own = Entrant.after((each.entrant for each in contest.others), review.attempt, review.about.name, edits)
        if not review.is_alone:
            _wait_for_earlier_release(review, context)
            _wait_for_room(own, contest, deciding, context.policy.gate().mutations)
        review = review.model_copy(update={"entrants": [own, *(each.entrant for each in contest.live)]})
        await context.objects.put_state(review)
    return review


def _is_of_earlier_release(review: Review, context: Context) -> bool:
    """Its trials are found again only if they are planned as they were, with the incumbent's and in the same shares."""
    return review.is_alone or (not review.entrants and trial_runs.have_begun(review, context))


def _wait_for_earlier_release(review: Review, context: Context) -> None:
    for other in _neighbours(review, context):
        if not other.has_yielded and _is_of_earlier_release(other, context) and _is_live(other, context):
            raise WaitingError("Queued", f"{other.about} is being verified on the same target, and goes first.")


def _wait_for_room(own: Entrant, contest: Contest, deciding: int, policy: MutationPolicy) -> None:
    if len(contest.unmeasured) >= MOST_AT_ONCE:
        raise WaitingError("Queued", f"{MOST_AT_ONCE} Mutations of its target are being measured, and go first.")
    rivals = [each for each in contest.live if own.is_rival_of(each.entrant)]
    # It must not take from any of them, or from itself, all chance to pass.
    most = max([len(rivals), *(len(contest.rivals(each)) + 1 for each in rivals if not each.report)])
    if rivals and verdict.too_few(deciding, policy, most):
        names = ", ".join(f"'{each.about.name}'" for each in rivals)
        cause = f"{count(deciding, 'case')} cannot show a gain among {most + 1} rivals"
        raise WaitingError(
            "Queued", f"{cause}, so it waits until {names} is decided. Add cases to measure them together."
        )
