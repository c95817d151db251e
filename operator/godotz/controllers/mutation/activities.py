"""The activity of a Mutation's write-back. It goes by the operator's own records, whoever has started the workflow."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from temporalio import activity

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.api.names import SOURCE
from godotz.clients.temporal import heartbeat
from godotz.controllers.mutation.withdrawal import withdraw
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.dependencies import credentials_of
from godotz.errors import GodotzError, StalledError, WaitingError
from godotz.evolution.overlay import Promotion
from godotz.evolution.write_back import Proposal, promotion_branch, write_back
from godotz.evolution.write_back_workflow import PUSH, WriteBack, Written
from godotz.git.plan import reaches
from godotz.git.process import in_own_thread

_RETRY_SECONDS = 5


class MutationActivities:
    def __init__(self, context_of: Callable[[Ref | None], Context]) -> None:
        self._context_of = context_of
        # So that a rollback's push sees what its promotion's has done.
        self._pushing: dict[Ref, asyncio.Lock] = defaultdict(asyncio.Lock)

    @activity.defn(name=PUSH)
    async def push(self, order: WriteBack) -> Written:
        target = Ref(*order.target)
        async with heartbeat():
            while True:
                try:
                    async with self._pushing[target]:
                        return await self._push(target, order)
                except StalledError as error:
                    return Written(error.reason, error.message)
                except GodotzError:
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _push(self, target: Ref, order: WriteBack) -> Written:
        promotions = self._context_of(None).policy.overlay(target).promotions
        if not promotions[order.promotion - 1 :] or bool(promotions[order.promotion - 1].rollback) != order.is_rollback:
            return Written("Superseded", "It has been rolled back since.")
        promotion = promotions[order.promotion - 1]
        context = self._context_of(promotion.mutation)
        sources = _sources(target, context)
        undone = [each for each in promotions[order.promotion - 1 :] if each.rollback] if order.is_rollback else []
        try:  # first, so that nobody merges a proposal after the revert has found nothing to undo
            notes = [await withdraw(source, each, context) for source in sources for each in undone]
        except GodotzError:
            await _write(target, promotion, promotions, sources, context)  # the revert does not wait for the forge
            raise
        written = await _write(target, promotion, promotions, sources, context)
        return Written(written.reason, " ".join([written.message, *filter(None, notes)]))


async def _write(
    target: Ref, promotion: Promotion, promotions: list[Promotion], sources: list[GitSource], context: Context
) -> Written:
    try:
        for source in sources:
            may_commit = source.spec.write_back == "Commit" and not context.policy.must_be_signed(target.kind)
            proposal = _proposal(target, promotion, promotions, may_commit)
            secret = await credentials_of(source, context)
            if written := await in_own_thread(partial(write_back, source.spec, secret, proposal)):
                return Written(written[0], f"{source.ref}: {written[1]}")
    except StalledError as error:
        return Written(error.reason, error.message)
    return Written("NoSource", f"No GitSource that may write declares {target}.")


def _sources(target: Ref, context: Context) -> list[GitSource]:
    owner = (context.objects.metadata(target) or {}).get("labels", {}).get(SOURCE)
    sources = [each for each in context.policy.all_in_force(GitSource) if each.name == owner or not each.spec.apply]
    sources = [each for each in sources if reaches(each, target) and each.spec.write_back != "Never"]
    if any(each.spec.suspend for each in sources):
        raise WaitingError("Suspended", "Its source is suspended.")
    return sources


def _proposal(target: Ref, promotion: Promotion, promotions: list[Promotion], may_commit: bool) -> Proposal:
    """With the earlier promotions that it is built on, or for a rollback the later ones, where git lacks them."""
    name = "-".join(filter(None, promotion.mutation[1:]))
    version = promotion.version
    if promotion.rollback:
        undone = [edit for each in promotions[version - 1 :] if each.rollback for edit in each.live_edits]
        edits = [edit.reverse for edit in reversed(undone)]
        message = f"Roll back {promotion.mutation}\n\n{promotion.rollback[1]}"
        return Proposal(target, edits, message, f"godotz/rollback-{name}-{version}", may_commit)
    edits = [edit for each in promotions[:version] if not each.rollback for edit in each.live_edits]
    approved = "".join(f"\nApproved-by: {person}" for person in promotion.approvers)
    message = f"Promote {promotion.mutation}\n\n{promotion.summary}\n{approved}"
    return Proposal(target, edits, message, promotion_branch(promotion.mutation, version), may_commit)
