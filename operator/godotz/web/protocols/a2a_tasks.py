"""A Swarm as an A2A card, a run as a task, and a message as an input or an answer."""

import json
from pathlib import PurePosixPath

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict

from godotz.api import Swarm
from godotz.api.names import CONTEXT_ID
from godotz.api.swarmrun import Decision
from godotz.api.values import Json, plain_numbers, short_hash
from godotz.web.protocols import inputs
from godotz.web.protocols.outputs import Results
from godotz.web.protocols.questions import decision_in, schema_for
from godotz.web.protocols.state import RunState, question_as_json

_STATES = {
    "Pending": types.TaskState.TASK_STATE_SUBMITTED,
    "Running": types.TaskState.TASK_STATE_WORKING,
    "Succeeded": types.TaskState.TASK_STATE_COMPLETED,
    "Failed": types.TaskState.TASK_STATE_FAILED,
    "Cancelled": types.TaskState.TASK_STATE_CANCELED,
}
_HOW_TO_ANSWER = (
    "Text does not answer this. Ask a person, and send each answer to this task as a data part such as "
    '{{"id": "{id}", "approve": true, "reason": "..."}}.'
)
_HOW_TO_REPLY = (
    'Ask a person, and send the answer to this task as {text}a data part such as {{"id": "{id}", "answer": "..."}}.'
)


def card(swarm: Swarm, url: str) -> types.AgentCard:
    description = inputs.description_of(swarm)
    schema = json.dumps(inputs.offered_schema(swarm))
    skill = types.AgentSkill(
        id=swarm.name,
        name=swarm.name,
        description=f"{description}\n\nSend text, or a data part that matches this JSON Schema: {schema}",
        tags=["swarm"],
    )
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer", description="A token that the Kubernetes API accepts.")
    return types.AgentCard(
        name=swarm.name,
        description=description,
        version=short_hash(swarm.spec.as_written(), 12),
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=each) for each in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"kubernetes": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"kubernetes": types.StringList()})],
        default_input_modes=["text/plain", "application/json", "image/png", "image/jpeg", "image/gif", "image/webp"],
        default_output_modes=["text/plain", "text/markdown", "application/json", "application/octet-stream"],
        skills=[skill],
    )


def state_of(state: RunState) -> types.TaskState:
    return types.TaskState.TASK_STATE_INPUT_REQUIRED if state.pending else _STATES[state.phase]


def context_of(state: RunState) -> str:
    return state.run.metadata.annotations.get(CONTEXT_ID, state.run.name)


def changed_at(state: RunState) -> str:
    conditions = state.run.status.conditions
    return max((each.last_transition_time for each in conditions), default=state.run.metadata.created_at)


def task(state: RunState, questions: list[str]) -> types.Task:
    """Without its artifacts."""
    parts = [types.Part(text="\n\n".join([state.headline, *questions]))]
    in_words = [each.approval for each in state.pending if each.approval.question]
    others = [each.approval for each in state.pending if not each.approval.question]
    if unsigned := [each.id for each in others if not each.signed]:
        parts[0].text += "\n\n" + _HOW_TO_ANSWER.format(id=unsigned[0])
    if in_words:
        text = "text, or as " if only_question(state) else ""
        parts[0].text += "\n\n" + _HOW_TO_REPLY.format(text=text, id=in_words[0].id)
    if state.pending:
        schema = schema_for((others or in_words)[0])
        asked = {"approvals": [question_as_json(each) for each in state.pending], "answerSchema": schema}
        parts.append(ParseDict({"data": asked}, types.Part()))
    name, context = state.run.name, context_of(state)
    message = types.Message(
        message_id=f"{name}-{short_hash(parts[0].text, 12)}",
        task_id=name,
        context_id=context,
        role=types.Role.ROLE_AGENT,
        parts=parts,
    )
    status = types.TaskStatus(state=state_of(state), message=message)
    status.timestamp.FromJsonString(changed_at(state))
    return types.Task(id=name, context_id=context, status=status, metadata=state.as_json())


def artifacts(results: Results) -> list[types.Artifact]:
    """What is too large to send, or is no final output, is a link."""
    parts = {}
    for each in results.final:
        if not each.is_whole:
            parts[each.path] = types.Part(url=results.url_of(each.path), media_type=each.media_type)
        elif each.is_text:
            parts[each.path] = types.Part(text=each.text, media_type=each.media_type)
        else:
            parts[each.path] = types.Part(raw=each.content, media_type=each.media_type)
    parts |= {path: types.Part(url=results.url_of(path)) for path in results.others}
    for path, part in parts.items():
        part.filename = PurePosixPath(path).name
    return [types.Artifact(artifact_id=path, name=path, parts=[part]) for path, part in parts.items()]


def input_in(message: types.Message, swarm: Swarm) -> Json:
    data: Json = {}
    for each in _data_in(message):
        data |= each
    for part in message.parts:
        if part.HasField("url"):
            raise ContentTypeNotSupportedError("godotz fetches no file by its URL. Send its bytes, or the URL as text.")
        if part.HasField("raw"):
            key = PurePosixPath(part.filename).stem or "file"
            if key in data:
                raise InvalidParamsError(f"Two parts give the input's key '{key}'. Rename the file.")
            data[key] = inputs.from_file(part.filename, part.raw)
    return inputs.from_message(swarm, "\n".join(part.text for part in message.parts if part.text), data)


def answers_in(message: types.Message) -> dict[str, Decision]:
    """Each names its question, or a repeated message would answer the next one."""
    answers = {}
    for answer in _data_in(message):
        id_ = answer.pop("id", None)
        if not isinstance(id_, str):
            raise InvalidParamsError('An answer needs the "id" of its question, from the data of the status message.')
        answers[id_] = decision_in(answer)
    return answers


def only_question(state: RunState) -> str | None:
    """Its id, if an agent's question is all that waits. Text can then mean nothing else."""
    return state.pending[0].approval.id if len(state.pending) == 1 and state.pending[0].approval.question else None


def reply_in(message: types.Message) -> Decision | None:
    """Text names no question, so its reason names the message, by which a repeated one is known."""
    text = "\n".join(part.text for part in message.parts if part.text)
    reason = f"A2A message {short_hash(message.message_id, 16)}"
    return decision_in({"answer": text}).model_copy(update={"reason": reason}) if text.strip() else None


def _data_in(message: types.Message) -> list[Json]:
    """Protocol Buffers make every number a float."""
    values = [plain_numbers(MessageToDict(part.data)) for part in message.parts if part.HasField("data")]
    if not all(isinstance(each, dict) for each in values):
        raise InvalidParamsError("A data part must be a JSON object.")
    return values
