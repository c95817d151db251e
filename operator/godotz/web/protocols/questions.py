"""A sign-off, a tool call or an agent's question, for the caller's user, and the form of answer that counts."""

from pydantic import ValidationError

from godotz.api.swarmrun import LONGEST_ANSWER, LONGEST_REASON, Decision, PendingApproval
from godotz.api.values import Json
from godotz.common.visible_text import spelled_out
from godotz.errors import GodotzError, StalledError
from godotz.runs.answers import Waiting
from godotz.swarm.run.notes import how_to_answer
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.sign_offs import Question
from godotz.teams.data import NamespaceData

# Without a default, so that a client which accepts forms by itself approves nothing.
ANSWER_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Approve", "description": "Whether it may go ahead."},
        "reason": {"type": "string", "title": "Reason", "maxLength": LONGEST_REASON},
    },
    "required": ["approve"],
}
WORDS_SCHEMA: Json = {
    "type": "object",
    "properties": {"answer": {"type": "string", "title": "Answer", "minLength": 1, "maxLength": LONGEST_ANSWER}},
    "required": ["answer"],
}
_MOST_INPUTS = 10
_LONGEST_INPUT = 1000
_LONGEST_CHANGE = 16_000


def schema_for(approval: PendingApproval) -> Json:
    return WORDS_SCHEMA if approval.question else ANSWER_SCHEMA


def decision_in(answer: object) -> Decision:
    """Words count only for an agent's question, since a model may have written them, and "yes, but" is no approval."""
    try:
        if isinstance(answer, dict) and answer.keys() == {"answer"} and isinstance(answer["answer"], str):
            return Decision.parse(answer | {"approve": True})
        if isinstance(answer, dict) and answer.keys() <= ANSWER_SCHEMA["properties"].keys():
            return Decision.parse(answer | {"reason": answer.get("reason") or None})
    except ValidationError:
        pass
    form = f'{{"approve": true}} or {{"approve": false}}, with a "reason" of up to {LONGEST_REASON} characters'
    words = f'{{"answer": "..."}}, of up to {LONGEST_ANSWER} characters'
    raise StalledError("InvalidInput", f"An answer is {form}. That to an agent's question is {words}.")


async def wording(pending: Waiting, data: NamespaceData) -> str:
    run, approval = pending.run, pending.approval
    if approval.question:
        return "\n".join([f"{approval.agent} in the run {run.name} asks:", *_quoted(approval.question)])
    if approval.is_sign_off:
        lines = [f"{approval.agent} in the run {run.name} asks:", *_quoted(approval.message or "")]
    else:
        lines = [f"{approval.agent} in the run {run.name} would call {approval.tool} with:"]
    try:
        async with data.files(run) as files:
            lines += await _details(pending, files)
    except GodotzError as error:
        lines.append(f"What it is about cannot be shown. {error.message}")
    lines.append(f"To see all of it, run: omc swarm approvals {run.name} -n {run.namespace}")
    if approval.signed:
        lines.append(f"Only a signed answer counts. Run: {how_to_answer(approval, run)}")
    return "\n".join(lines)


async def _details(pending: Waiting, files: RunFiles) -> list[str]:
    approval = pending.approval
    if not approval.is_sign_off:
        return _quoted(await pending.arguments(files))
    question = Question.load(await files.file(approval.request or ""))
    inputs = [(title, digest) for title, digest in question.inputs if digest != question.changes]
    lines = []
    for title, digest in inputs[:_MOST_INPUTS]:
        lines += [spelled_out(f"Input: {title}"), *_quoted(await files.text(digest), _LONGEST_INPUT)]
    if len(inputs) > _MOST_INPUTS:
        lines.append(f"Only {_MOST_INPUTS} of {len(inputs)} inputs are shown.")
    if question.changes:
        lines += ["Patch:", *_quoted(await files.text(question.changes))]
    return lines


def _quoted(text: str, longest: int = _LONGEST_CHANGE) -> list[str]:
    """Models wrote it, so it may neither hide a line nor imitate one of ours."""
    lines = [f"> {spelled_out(line)}" for line in text[:longest].removesuffix("\n").split("\n")]
    return lines + ([f"Only {longest:,} of {len(text):,} characters are shown."] if len(text) > longest else [])
