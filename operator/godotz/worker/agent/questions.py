"""The tool `ask_user`, for the built-in loop and for sessions. The answer comes under the operator's seal."""

import json
from datetime import UTC, datetime

from godotz.api.agent import ASK_USER
from godotz.common.json_fields import object_of
from godotz.swarm.payloads import Task
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.run.question_files import AskedQuestion, QuestionFiles
from godotz.swarm.run.records import ApprovalDecision, ToolCall
from godotz.tools.model import Answer
from godotz.worker.run_context import Run

LONGEST_QUESTION = 2000
MOST_QUESTIONS = 10
_GO_ON = "Go on with your best judgement, and say in your result what you have assumed."


class Questions:
    def __init__(self, task: Task, run: Run) -> None:
        self._task = task
        self._run = run
        self._step = run.grant.steps[task.agent]
        self._files = QuestionFiles(run.store, run.files.id)

    async def put(self, call: ToolCall) -> str | None:
        """If the call is a question that needs a person, stores it and returns the id to wait for."""
        text = self._text_in(call)
        if not text or len(text) > LONGEST_QUESTION or self._run.grant.trial:
            return None
        id_ = self._files.question_id(self._task, text)
        earlier = await self._files.questions(self._task, self._run.seal)
        if any(each.id == id_ for each in earlier):
            return None if await self._files.decision(id_, self._run.seal) else id_
        if len(earlier) >= MOST_QUESTIONS:
            return None
        question = AskedQuestion(id=id_, task=self._task, text=text, at=datetime.now(UTC))
        await self._files.put_question(question, self._run.seal)
        return id_

    async def answer(self, call: ToolCall) -> Answer:
        """The call's result, after `put` and the wait."""
        text = self._text_in(call)
        if not text or len(text) > LONGEST_QUESTION:
            return Answer(f"Nobody was asked. A question has 1 to {LONGEST_QUESTION:,} characters.", is_error=True)
        if self._run.grant.trial:
            return Answer(f"This run is an evaluation, and nobody is asked. {_GO_ON}")
        id_ = self._files.question_id(self._task, text)
        if await self._files.question(self._task, id_, self._run.seal) is None:
            return Answer(f"Nobody was asked, since you have had {MOST_QUESTIONS} questions. {_GO_ON}", is_error=True)
        return Answer(_worded(await self._files.decision(id_, self._run.seal)))

    async def settled(self) -> dict[str, Section]:
        """The questions on this work that no longer wait, with their answers, by their ids."""
        found = {}
        for each in await self._files.questions(self._task, self._run.seal) if self._step.may_ask else ():
            # The built-in loop has its own in its conversation, whose opening must not change.
            is_own = each.task == self._task and not self._step.harness
            if not is_own and (decision := await self._files.decision(each.id, self._run.seal)):
                found[each.id] = Section.brief("A question that you have asked", f"{each.text}\n\n{_worded(decision)}")
        return found

    def _text_in(self, call: ToolCall) -> str:
        if not (call.name == ASK_USER and self._step.may_ask):
            return ""
        try:
            question = object_of(json.loads(call.arguments)).get("question")
            return self._run.grant.redact(question.encode()).decode().strip() if isinstance(question, str) else ""
        except (ValueError, RecursionError):  # the model is told so when the call is carried out
            return ""


def _worded(decision: ApprovalDecision | None) -> str:
    if decision is None or decision.has_expired:
        return f"Nobody has answered. {_GO_ON}"
    if decision.approve:
        return f"A person answers: {decision.answer}"
    why = f" Their reason: {decision.reason}" if decision.reason else ""
    return f"A person has declined to answer. {_GO_ON}{why}"
