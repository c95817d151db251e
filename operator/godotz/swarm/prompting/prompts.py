"""What a model is told. The same task always yields the same messages, which a retry depends on."""

import json
import re
from typing import Any

from godotz.api.agent import Role
from godotz.api.values import Json
from godotz.common.reasoning import ENVELOPE
from godotz.swarm.prompting import delivered_forms
from godotz.swarm.prompting.context_window import IMAGE_BYTES, Section, size_of
from godotz.swarm.run import skills
from godotz.swarm.run.grant import Step
from godotz.swarm.run.records import ToolCall

BETWEEN_MESSAGES = "\n\n"
LONGEST_TOOL_RESULT = 60_000
_ABOUT_SCORE = "From 0.7 the work is accepted. From 0.4 it is revised. Below that it is planned anew."

ROLE_PROMPTS: dict[Role, str] = {
    "orchestrator": (
        "You lead a team of agents. Given a goal, break it into pieces of work that can be done apart. In a JSON "
        'list, a piece that needs the results of others is an object whose "dependsOn" lists their "id"s. '
        "Given the team's results, combine them into one answer to the goal."
    ),
    "worker": "You are one agent in a team. Do the work that you are given, completely, and reply with the result.",
    "critic": "You review other agents' work. Look for errors and omissions against the goal.",
    "arbiter": "You settle a disagreement between agents. Weigh both sides against the goal, decide, and say why.",
    "verifier": "You check other agents' results for format and consistency. List each fault that you find.",
}


def opening(step: Step, sections: list[Section]) -> list[Json]:
    wish = None
    form = delivered_forms.form(step)
    if step.judges:
        wish = f"Reply with only this JSON: {form}. {_ABOUT_SCORE}"
    elif step.outputs[0].endswith(".json"):
        shape = f" of this form: {form}" if form else "."
        if step.output_schema:
            shape = f" that matches this schema:\n{fenced(as_text(step.output_schema))}"
        wish = f"Your reply is saved as {step.outputs[0]}. Reply with only JSON{shape}"
    return _messages(step, sections, wish and "\n".join([wish, *delivered_forms.notes(step)]), skills.listing(step))


def condensing(step: Step, brief: list[Section], batch: list[Section], words: int) -> list[Json]:
    wish = (
        f"Do not do the task yet. Its material is too long to read at once, and this is one part. In at most {words} "
        "words, write down all from this part that the task will need, with names, figures and sources. You will "
        "get these notes in place of the part."
    )
    return _messages(step, [*brief, *batch], wish)


def _messages(step: Step, sections: list[Section], wish: str | None, listing: str = "") -> list[Json]:
    parts = [titled(each) for each in sections if not each.is_image]
    text = "\n\n".join([*parts, *filter(None, [wish])]) or "Begin."
    images: list[Json] = []
    for each in sections:
        if each.is_image:
            images += [
                {"type": "text", "text": f"{each.title}:"},
                {"type": "image_url", "image_url": {"url": each.text}},
            ]
    return [
        {"role": "system", "content": "\n\n".join(filter(None, [step.prompt or ROLE_PROMPTS[step.role], listing]))},
        {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text},
    ]


def titled(section: Section) -> str:
    return f"{section.title}:\n{fenced(section.text)}"


def text_of(message: Json) -> str:
    """With a word in place of each image."""
    content = message["content"] or ""
    parts = [part.get("text", "[image]") for part in content] if isinstance(content, list) else [content]
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls", ())]
    return "\n".join(filter(None, [*parts, *calls]))


def transcript(messages: list[Json]) -> str:
    return BETWEEN_MESSAGES.join(f"{message['role']}: {text_of(message)}" for message in messages)


def size(messages: list[Json]) -> int:
    """Part of a call's idempotency key, so it must not change for messages that earlier releases have made."""
    parts = (part for message in messages if isinstance(message["content"], list) for part in message["content"])
    images = IMAGE_BYTES * sum(part["type"] == "image_url" for part in parts)
    reasoning = sum(_reasoning_size(message[ENVELOPE]) for message in messages if ENVELOPE in message)
    return size_of(transcript(messages)) + images + reasoning


def _reasoning_size(reasoning: Json) -> int:
    """Providers give one thought in several forms, and read only one of them."""
    return max(size_of(as_text(form)) for form in (*reasoning["message"].values(), reasoning["calls"]))


def correction(reply: str, reasoning: Json | None, complaint: str) -> list[Json]:
    return [
        _with_reasoning({"role": "assistant", "content": reply if reply.strip() else "(nothing)"}, reasoning),
        {"role": "user", "content": f"{complaint} Reply again, with only the corrected result."},
    ]


def tool_results(reply: str, reasoning: Json | None, answered: list[tuple[ToolCall, str]]) -> list[Json]:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call, _ in answered
    ]
    results = [{"role": "tool", "tool_call_id": call.id, "content": text or "(nothing)"} for call, text in answered]
    return [_with_reasoning({"role": "assistant", "content": reply or None, "tool_calls": calls}, reasoning), *results]


def _with_reasoning(message: Json, reasoning: Json | None) -> Json:
    return message | {ENVELOPE: reasoning} if reasoning else message


def abridged(text: str, longest: int = LONGEST_TOOL_RESULT) -> str:
    if len(text) <= longest:
        return text
    half = longest // 2
    omitted = len(text) - longest
    return f"{text[:half]}\n[{omitted:,} characters are left out here. Ask for less at a time.]\n{text[-half:]}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fenced(text: str) -> str:
    """In a fence that the text cannot close, so that one agent's output cannot pose as another section."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"
