"""A target's promotions, which lie over what is declared. One record holds them all, so each step is one write.

A promotion's edits hold the values that they replace, which is its snapshot. An edit is live for as long as the
declared value is still the one that it replaced. Rolled back, it is live the other way round, and for good.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import Field

from godotz.api.base import Ref
from godotz.api.mutation import Report
from godotz.api.values import Json
from godotz.audit.actors import Actor
from godotz.clients.state_configmaps import StateRecord
from godotz.common.versioned import FrozenModel
from godotz.evolution.edits import Edit, Path, applied, overlap
from godotz.evolution.rivals import Entrant
from godotz.evolution.safeguards import bypass
from godotz.evolution.trial_plan import Measurements

WATCHED_FOR = timedelta(days=7)
"""How long after a promotion failing runs can roll it back."""


class Promotion(FrozenModel):
    version: int
    mutation: Ref
    uid: str
    patch: str
    """Its digest."""
    at: datetime
    edits: list[Edit]
    approvers: list[str]
    summary: str
    """The measurement and the rationale."""
    baseline: tuple[int, int] = (0, 0)
    """Of the live runs before it: how many had failed, and of how many."""
    live: list[int]
    """Which of its edits."""
    overridden: list[str] = Field(default_factory=list)
    """The fields in which a person's edit has won."""
    rollback: tuple[str, str] | None = None
    """The reason and the message."""
    rolled_back_at: datetime | None = None
    rolled_back_by: Actor = Field(default_factory=Actor)
    safeguards: list[str] = Field(default_factory=list)
    """The sign-offs and conditions that its Swarm had then. A rollback gives way to any that come later."""

    @property
    def live_edits(self) -> list[Edit]:
        return [self.edits[index] for index in self.live]


class Overlay(StateRecord):
    name_prefix = "overlay"

    promotions: list[Promotion] = Field(default_factory=list)

    def over(self, declared: Json) -> Json:
        edits = [edit for each in self.promotions if not each.rollback for edit in each.live_edits]
        return applied(self._without_rolled_back(declared), edits)

    def as_people_wrote(self, declared: Json) -> Json:
        """The same before and after a promotion is written back, so that neither starts a run."""
        return applied(declared, [edit.reverse for each in reversed(self.promotions) for edit in reversed(each.edits)])

    def last_human_value(self, edit: Edit) -> Any:
        """What a person last wrote or approved, of the field that the edit would change."""
        value = edit.before
        for each in reversed(self.promotions):
            for earlier in each.edits if not each.rollback else ():
                if (earlier.path, earlier.after) == (edit.path, value):
                    if each.approvers:
                        return value
                    value = earlier.before
        return value

    def has_rolled_back(self, edit: Edit) -> bool:
        """This very value, or another that started from the same one, of which this may be a near copy."""
        undone = (old for each in self.promotions if each.rollback for old in each.edits if old.path == edit.path)
        return any(old.after == edit.after or old.before == edit.before for old in undone)

    def promotion_of(self, mutation: Ref, uid: str, patch: str) -> Promotion | None:
        """A Mutation that is applied again, as git does, is the same one."""
        own = (each for each in self.promotions if each.uid == uid or (each.mutation, each.patch) == (mutation, patch))
        return next(own, None)

    def with_promotion(self, promotion: Promotion) -> Self:
        """It lifts the rollback of the same value, and those that came after that on the field."""
        again = [(edit.path, edit.after) for edit in promotion.edits]
        lifted = set[Path]()
        promotions = []
        for old in self.promotions:
            if old.rollback:
                lifted |= {edit.path for edit in old.live_edits if (edit.path, edit.after) in again}
            live = [index for index in old.live if not (old.rollback and old.edits[index].path in lifted)]
            promotions.append(old.model_copy(update={"live": live}))
        return self.model_copy(update={"promotions": [*promotions, promotion]})

    def with_rollback(self, first: Promotion, reason: str, message: str, actor: Actor | None = None) -> Self:
        """Later promotions of the same fields were built on it, and go with it."""
        promotions = []
        undone = list(first.edits)
        for each in self.promotions:
            if not each.rollback and each.version >= first.version and overlap(each.edits, undone):
                why = message if each.version == first.version else f"It was built on {first.mutation}. {message}"
                ended = {
                    "rollback": (reason, why),
                    "rolled_back_at": datetime.now(UTC),
                    "rolled_back_by": actor or Actor(),
                }
                promotions.append(each.model_copy(update=ended | {"live": [*range(len(each.edits))]}))
                undone += each.edits
            else:
                promotions.append(each)
        return self.model_copy(update={"promotions": promotions})

    def settled(self, declared: Json, is_valid: Callable[[Json], bool], asking: Collection[str] = ()) -> Self:
        """Retires the edits that git has taken in or a person has overruled, so that a revert there revives none.

        `asking` are the child Swarms that have a sign-off.
        """
        return self._yielded(declared, is_valid, asking)._retired(declared, is_valid, asking)

    def _yielded(self, declared: Json, is_valid: Callable[[Json], bool], asking: Collection[str]) -> Self:
        """Ends each rollback of the graph that would get around a sign-off or a condition added since."""
        document = declared
        promotions = list(self.promotions)
        for place, each in reversed(list(enumerate(promotions))):
            if not (each.rollback and any(edit.is_of_graph for edit in each.live_edits)):
                continue
            undone = applied(document, [edit.reverse for edit in reversed(each.live_edits)])
            may_bypass = undone != document and is_valid(document) and is_valid(undone)
            if may_bypass and bypass(document, undone, asking, each.safeguards):
                live = [index for index in each.live if not each.edits[index].is_of_graph]
                promotions[place] = each.model_copy(update={"live": live})
            else:
                document = undone
        return self.model_copy(update={"promotions": promotions})

    def _retired(self, declared: Json, is_valid: Callable[[Json], bool], asking: Collection[str]) -> Self:
        document = self._without_rolled_back(declared)
        promotions = []
        standing = [edit for each in self.promotions if not each.rollback for edit in each.live_edits]
        choices: list[list[Edit]] = [standing, [edit for edit in standing if not edit.is_of_graph], []]
        may_stay = next((edits for edits in choices if _may_lie_over(document, edits, is_valid, asking)), standing)
        for each in self.promotions:
            live = []
            overridden = list(each.overridden)
            for index, edit in zip(each.live, each.live_edits, strict=True):
                if each.rollback:
                    live.append(index)
                elif edit in may_stay and edit.fits(document):
                    live.append(index)
                    document = applied(document, [edit])
                elif not any((it.path, it.after) == (edit.path, edit.value_in(document)) for it in standing):
                    overridden.append(edit.field)
            promotions.append(each.model_copy(update={"live": live, "overridden": overridden}))
        return self.model_copy(update={"promotions": promotions})

    def _without_rolled_back(self, declared: Json) -> Json:
        undone = [edit for each in self.promotions if each.rollback for edit in each.live_edits]
        return applied(declared, [edit.reverse for edit in reversed(undone)])


def _may_lie_over(document: Json, edits: list[Edit], is_valid: Callable[[Json], bool], asking: Collection[str]) -> bool:
    """A sign-off or a condition that a person adds later must hold too."""
    result = applied(document, edits)
    changes_graph = any(edit.is_of_graph for edit in edits)
    return is_valid(result) and not (changes_graph and is_valid(document) and bypass(document, result, asking))


class Review(StateRecord):
    """What the operator has found of a Mutation's patch against one base."""

    name_prefix = "review"

    uid: str
    patch: str
    target: Ref
    base: str = ""
    attempt: str = ""
    """Tells one verification from another, also of a base that has come back."""
    measurements: Measurements | None = None
    """Of the trials so far, until there is a report."""
    report: Report | None = None
    ending: tuple[str, str, str] | None = None
    """The phase, reason and message, if it is not to be promoted."""
    has_yielded: bool = False
    """Whether it has been offered for approval, or has ended. No rival holds it up then."""
    entrants: list[Entrant] = Field(default_factory=list)
    """Itself, and then those that it is measured with. Empty until its trials begin."""
    is_alone: bool = False
    """Whether an earlier release has begun its trials, which knew no rivals. It is finished in the same way."""
    answers_until: datetime | None = None
    """When what its trials have answered is deleted."""
    written_back: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The reason and message, of the promotion and of the rollback."""

    @property
    def entrant(self) -> Entrant:
        return self.entrants[0]
