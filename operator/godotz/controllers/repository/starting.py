"""Starts one run for all the events that wait on an issue or a pull request, once it has no other."""

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.audit.events import Event as AuditEvent
from godotz.controllers.repository import outcomes
from godotz.controllers.repository.intake import EDITED_NOTICE
from godotz.controllers.repository.listener import Listener
from godotz.controllers.shared.forge_record import IssueRecord
from godotz.controllers.shared.repositories import attach_event
from godotz.controllers.shared.runs import new_run
from godotz.errors import count
from godotz.forges.actors import Actors
from godotz.forges.event_input import event_input
from godotz.forges.events import Thread, check_events
from godotz.forges.model import IssueKey
from godotz.swarm.run.grant import GrantedEvent, GrantedHead


async def start_waiting_on(key: IssueKey, listener: Listener, actors: Actors) -> None:
    record = listener.record.issues.get(str(key))
    is_held_back = listener.swarm.spec.suspend or listener.is_new or listener.under_way.get(str(key))
    if is_held_back or not (record and record.queued) or listener.is_paused:
        return
    await listener.save()  # first, so that no run is started for an event that a crash would bring again
    await _start(listener, record, actors)
    await listener.save()


async def _start(listener: Listener, record: IssueRecord, actors: Actors) -> None:
    thread = await Thread.read(actors.forge, record.key)
    await outcomes.note_state(listener, record.key, thread.issue.state)
    head = await actors.forge.head(record.key.number) if record.key.is_pull_request and record.queued else None
    if head and record.is_behind(head.commit):
        return
    # Without a label or a comment that is gone, or a check that has since passed or is not of the head.
    standing = {event.id: event for event in thread.events if thread.still_has(event)}
    if head and any(each.is_check for each in record.queued):
        standing |= {event.id: event for event in await check_events(actors.forge, record.key.number, head)}
    record.queued = [each for each in record.queued if each.id in standing]
    _leave_out_what_may_not_run(record, thread, listener.trigger.max_follow_ups)
    events = [standing[each.id] for each in record.queued]
    if not events:
        return
    given = await event_input(events, thread, head, actors, listener.trigger.permission, record.last_read)
    granted = GrantedEvent(
        ids=[event.id for event in events],
        url=listener.record.url,
        number=record.key.number,
        head=GrantedHead(**vars(head)) if head else None,
        earlier_run=record.last_success,
        last_comment=thread.comments[-1].id if thread.comments else "",
        is_automatic=any(each.is_automatic for each in record.queued),
    )
    swarm = listener.swarm
    context = listener.context
    # The same after a crash, and not to be guessed.
    suffix = context.seal.derive(f"run for {listener.id} {granted.ids[0]}").hex()[:10]
    manifest = new_run(swarm, swarm.name, Ref("SwarmRun", swarm.namespace, f"{swarm.name}-{suffix}"))
    manifest["spec"]["input"] = {"event": given}
    attach_event(manifest, granted, context)
    run = SwarmRun.parse(await context.objects.create_if_absent(manifest))
    outcomes.note_start(listener, run, granted)
    details = {"run": run.name, "type": given["type"], "url": given["url"]}
    context.audit.record(
        AuditEvent.about(swarm.ref, "trigger", "Triggered", run.name, actor=given["actor"], details=details)
    )


def _leave_out_what_may_not_run(record: IssueRecord, thread: Thread, most_follow_ups: int) -> None:
    standing = record.queued
    unedited = [each for each in standing if each.text_digest in (None, thread.text_digest)]
    has_room = record.follow_ups < most_follow_ups
    record.queued = [each for each in unedited if has_room or not each.is_automatic]
    if unedited and not record.queued:
        record.notice = (
            f"has stopped after {count(record.follow_ups, 'follow-up')}, which is its trigger.maxFollowUps. "
            "It goes on with new reviews and checks once a person has commented, reviewed or pushed here."
        )
    elif standing and not unedited:
        record.notice = EDITED_NOTICE
