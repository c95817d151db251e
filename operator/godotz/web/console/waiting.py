"""The sign-offs, tool calls and questions that wait for a person, with all that the person must see."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

from godotz.api import SwarmRun
from godotz.common.parallel import in_parallel
from godotz.common.visible_text import spelled_out
from godotz.errors import StalledError
from godotz.runs import answers
from godotz.swarm.run import notes
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.sign_offs import Question
from godotz.swarm.spec.graph import CHANGES
from godotz.web.console.models import Text, Waiting, WaitingDetail
from godotz.web.console.texts import LONGEST_PATCH, text_of
from godotz.web.live.rows import RunRow
from godotz.web.live.runs import LiveRuns

_MOST_INPUTS = 50


async def whole(runs: LiveRuns, rows: Iterable[RunRow]) -> list[SwarmRun]:
    """Without those that have just been deleted."""

    async def read(row: RunRow) -> SwarmRun | None:
        with suppress(StalledError):
            return await runs.run(row.namespace, row.name)
        return None

    return list(filter(None, await in_parallel(list(map(read, rows)), at_once=8)))


async def waiting_in(runs: LiveRuns, rows: Iterable[RunRow]) -> list[Waiting]:
    asking = await whole(runs, (row for row in rows if row.approvals and not row.is_finished))
    return [view_of(each) for run in asking for each in answers.waiting_in(run)]


def view_of(waiting: answers.Waiting) -> Waiting:
    run, approval = waiting.run, waiting.approval
    rest = shlex.join([approval.id, "-n", run.namespace, *(["--key", "KEY"] if approval.signed else [])])
    is_question = approval.question is not None
    is_call = not (approval.is_sign_off or is_question)
    message = approval.message or approval.question
    return Waiting(
        id=approval.id,
        namespace=run.namespace,
        run=run.name,
        swarm=run.spec.swarm,
        parent=run.spec.parent,
        agent=approval.agent,
        kind="toolCall" if is_call else "question" if is_question else "signOff",
        message=message and _visible(message),
        tool=_visible(approval.tool) if is_call else None,
        arguments=_visible(approval.arguments) if is_call else None,
        expires_at=approval.expires_at,
        objection=approval.objection,
        needs_signature=bool(approval.signed),
        approve_command=notes.how_to_answer(approval, run) if is_question else f"omc swarm approve {rest}",
        deny_command=f"omc swarm deny {rest}",
    )


async def detail_of(waiting: answers.Waiting, files: RunFiles) -> WaitingDetail:
    view = dict(view_of(waiting))
    if waiting.approval.question is not None:
        return WaitingDetail(**view, inputs=[], more_inputs=0, patch=None)
    if not waiting.approval.is_sign_off:
        arguments = _visible(await waiting.arguments(files))
        return WaitingDetail(**view | {"arguments": arguments}, inputs=[], more_inputs=0, patch=None)
    question = Question.load(await files.file(waiting.approval.request or ""))
    inputs = await in_parallel([text_of(title, digest, files) for title, digest in question.inputs[:_MOST_INPUTS]])
    patch = await text_of(CHANGES, question.changes, files, LONGEST_PATCH) if question.changes else None
    return WaitingDetail(
        **view,
        inputs=list(map(_shown, inputs)),
        more_inputs=len(question.inputs) - len(inputs),
        patch=_shown(patch) if patch else None,
    )


def _shown(text: Text) -> Text:
    return text.model_copy(update={"text": _visible(text.text)})


def _visible(text: str) -> str:
    return "\n".join(map(spelled_out, text.split("\n")))
