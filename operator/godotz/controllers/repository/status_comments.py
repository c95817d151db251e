"""The one comment for each Swarm on an issue or a pull request that says how the work stands."""

import logging

from godotz.api import SwarmRun
from godotz.api.values import short_hash
from godotz.controllers.repository.listener import Listener
from godotz.controllers.shared.forge_record import IssueRecord
from godotz.forges.actors import Actors
from godotz.forges.markdown import cents, inert, marker
from godotz.forges.model import IssueKey
from godotz.forges.rest import ForgeError, NotFound
from godotz.swarm.prompting.prompts import fenced
from godotz.swarm.run.records import Result

log = logging.getLogger(__name__)

_LONGEST_CAUSE = 1000


def of_ending(run: SwarmRun, result: Result, total_usd: float) -> str:
    costs = f"The run `{run.name}` has cost {cents(result.cost_usd)}"
    costs += f", which makes {cents(total_usd)} in all." if cents(total_usd) != cents(result.cost_usd) else "."
    if result.phase == "Cancelled":
        return f"was cancelled. {costs}"
    if result.phase == "Failed":
        return f"has failed ({result.reason}). {costs}\n\n{_quoted(result.message)}"
    delivered = result.delivered
    if delivered and delivered.pull_request and delivered.number:
        return f"has opened {delivered.pull_request}. {costs}"
    if delivered and delivered.branch:
        return f"has pushed its edits to `{inert(delivered.branch)}`. {costs}"
    return f"has finished. {costs}\n\n{_quoted(result.message)}"


def of_pull_request(record: IssueRecord) -> str:
    state = "is open" if record.state == "open" else f"was {record.state}"
    return f"has opened {record.url}, which {state}. All runs for it have cost {cents(record.cost_usd)}."


def _of_progress(run: SwarmRun) -> str:
    ready = run.status.condition("Ready")
    if ready and run.status.holds("Stalled"):
        return f"cannot start the run `{run.name}` ({inert(ready.reason)}).\n\n{_quoted(ready.message)}"
    if run.status.holds("Paused"):
        return f"is paused in the run `{run.name}`."
    if ready and ready.reason == "AwaitingApproval":
        return f"waits for a person. Run: `omc swarm approvals {run.name} -n {run.namespace}`"
    if ready and ready.status == "False" and ready.reason != "Fetching":
        return f"waits in the run `{run.name}` ({inert(ready.reason)}).\n\n{_quoted(ready.message)}"
    return f"is at work in the run `{run.name}`."


def _quoted(message: str) -> str:
    return fenced(inert(message, _LONGEST_CAUSE))


async def update(key: IssueKey, listener: Listener, actors: Actors, with_cost: bool) -> None:
    """A cost that rises is written only with a look, and so once an interval."""
    if listener.is_paused:
        return
    record = listener.record.issue(key)
    runs = listener.under_way.get(str(key))
    if record.notice:
        await _write(listener, record, record.notice, actors)
        record.notice = None
        record.comment_digest = ""
    elif runs and listener.trigger.status_comment and not runs[-1].is_finished:
        state = _of_progress(runs[-1])
        spent = cents(record.cost_usd + (runs[-1].status.cost_usd or 0))
        of_state = short_hash(state, 8)
        if record.comment_digest != f"{of_state} {spent}" and (
            with_cost or not record.comment_digest.startswith(of_state)
        ):
            await _write(listener, record, f"{state}\n\nThe cost so far is {spent}.", actors)
            record.comment_digest = f"{of_state} {spent}"


async def _write(listener: Listener, record: IssueRecord, state: str, actors: Actors) -> None:
    swarm = listener.swarm
    mark = marker("status", f"{swarm.namespace}/{swarm.name}")
    body = f"{mark}\n\nThe Swarm **{swarm.name}** {state}"
    try:
        try:
            await _put(record, mark, body, actors)
        except NotFound:  # somebody has deleted the comment
            record.comment_id = None
            await _put(record, mark, body, actors)
    except ForgeError as error:
        if error.reason == "AuthenticationFailed":
            raise
        log.warning("%s cannot comment on %s: %s", swarm.ref, record.key, error)  # it may be locked


async def _put(record: IssueRecord, mark: str, body: str, actors: Actors) -> None:
    record.comment_id = record.comment_id or await actors.forge.posted(record.key, mark, actors.account)
    if record.comment_id:
        await actors.forge.edit_comment(record.key, record.comment_id, body)
    else:
        record.comment_id = await actors.forge.add_comment(record.key, body)
