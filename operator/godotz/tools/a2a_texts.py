"""What a model reads of a remote A2A agent: its card as one function, and a task as that function's result."""

import json
from collections.abc import Iterable

from godotz.api.values import Json, plain_numbers
from godotz.tools.model import Answer, Description, Function
from godotz.tools.results import text_of_blob

INPUT_REQUIRED = "TASK_STATE_INPUT_REQUIRED"
AUTH_REQUIRED = "TASK_STATE_AUTH_REQUIRED"
_COMPLETED = "TASK_STATE_COMPLETED"
_FAILURES = {
    "TASK_STATE_FAILED": "The agent's task has failed.",
    "TASK_STATE_CANCELED": "The agent's task was cancelled.",
    "TASK_STATE_REJECTED": "The agent has refused the task.",
    AUTH_REQUIRED: "The agent asks for a further sign-in, which only a person can give it.",
}
SETTLED = {_COMPLETED, INPUT_REQUIRED, *_FAILURES}
PARAMETERS: Json = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "description": "What you ask of the agent. It sees nothing else of your work."},
        "data": {"type": "object", "description": "Structured input, if the agent takes any."},
        "taskId": {"type": "string", "description": "Only to answer a question of the agent's: the id that it gave."},
    },
    "required": ["message"],
}


def description_of(name: str, card: Json) -> Description:
    """Some kinds of signature differ each time that the same card is signed."""
    skills = [f"- {each.get('name', '')}: {each.get('description', '')}" for each in card.get("skills", ())]
    lines = [f"Asks the agent '{card.get('name', name)}', and waits for its answer.", card.get("description", "")]
    text = "\n".join(filter(None, [*lines, *(["Its skills:", *skills] if skills else [])]))
    pinned = {field: value for field, value in card.items() if field != "signatures"}
    return Description(
        functions=[Function(name=name, description=text, parameters=PARAMETERS)], denials={}, card=pinned
    )


def answer_of_message(message: Json) -> Answer:
    return Answer(_text(message.get("parts", ())) or "The agent returned nothing.")


def answer_of_task(task: Json) -> Answer:
    state = task["status"]["state"]
    said = _text(task["status"].get("message", {}).get("parts", ()))
    artifacts = task.get("artifacts", ())
    made = [
        (f"[{each['name']}]\n" if len(artifacts) > 1 and "name" in each else "") + _text(each.get("parts", ()))
        for each in artifacts
    ]
    if state == _COMPLETED:
        replies = [each for each in task.get("history", ()) if each.get("role") == "ROLE_AGENT"]
        last = replies[-1] if replies else {}
        return Answer(text) if (text := _joined([*made, said])) else answer_of_message(last)
    if state == INPUT_REQUIRED:
        how = f"To answer, call it again with your message and the taskId {json.dumps(task['id'])}."
        return Answer(_joined([*made, "The agent needs more input.", said, how]))
    return Answer(_joined([_FAILURES[state], said, *made]), is_error=True)


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def _text(parts: Iterable[Json]) -> str:
    return _joined(map(_part_text, parts))


def _part_text(part: Json) -> str:
    about = ", ".join(filter(None, [part.get("filename"), part.get("mediaType")])) or "a file"
    if "text" in part:
        return str(part["text"])
    if "data" in part:  # protobuf has made a float of each number
        return json.dumps(plain_numbers(part["data"]), ensure_ascii=False, sort_keys=True)
    if "url" in part:
        return f"[link to {part['url']}: {about}]"
    text = text_of_blob(part.get("raw", ""), part.get("mediaType"))
    return f"[left out: {about}]" if text is None else f"[{about}]\n{text}"
