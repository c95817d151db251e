"""What a model is told. The same task always yields the same messages, which a retry depends on."""

import json
import re
from typing import Any

from godotz.api.swarm import Role
from godotz.api.values import Json
from godotz.swarm.grant import Step
from godotz.swarm.run_files import ToolCall

_LONGEST_TOOL_RESULT = 60_000
_ASK_FOR_SCORE = (
    'Reply with only this JSON: {"score": <from 0 to 1>, "feedback": "<what must change>"}. '
    "From 0.7 the work is accepted. From 0.4 it is revised. Below that it is planned anew."
)

ROLE_PROMPTS: dict[Role, str] = {
    "orchestrator": (
        "You lead a team of agents. Given a goal, break it into independent pieces of work, each of which can be "
        "done without seeing the others. Given the team's results, combine them into one answer to the goal."
    ),
    "worker": "You are one agent in a team. Do the work that you are given, completely, and reply with the result.",
    "critic": "You review other agents' work. Look for errors and omissions against the goal.",
    "arbiter": "You settle a disagreement between agents. Weigh both sides against the goal, decide, and say why.",
    "verifier": "You check other agents' results for format and consistency. List each fault that you find.",
}


def opening(step: Step, run_input: Json, sections: list[tuple[str, str]]) -> list[Json]:
    """`sections` are titles and texts: other agents' outputs, and the work item."""
    parts = [f"{name}:\n{fenced(as_text(value))}" for name, value in sorted(run_input.items())]
    parts += [f"{title}:\n{fenced(text)}" for title, text in sections]
    if step.judges:
        parts.append(_ASK_FOR_SCORE)
    elif step.outputs[0].endswith(".json"):
        shape = f" that matches this schema:\n{fenced(as_text(step.output_schema))}" if step.output_schema else "."
        parts.append(f"Your reply is saved as {step.outputs[0]}. Reply with only JSON{shape}")
    return [
        {"role": "system", "content": step.prompt or ROLE_PROMPTS[step.role]},
        {"role": "user", "content": "\n\n".join(parts) or "Begin."},
    ]


def correction(reply: str, complaint: str) -> list[Json]:
    return [
        {"role": "assistant", "content": reply if reply.strip() else "(nothing)"},
        {"role": "user", "content": f"{complaint} Reply again, with only the corrected result."},
    ]


def tool_results(reply: str, answered: list[tuple[ToolCall, str]]) -> list[Json]:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call, _ in answered
    ]
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": _abridged(text) or "(nothing)"} for call, text in answered
    ]
    return [{"role": "assistant", "content": reply or None, "tool_calls": calls}, *results]


def _abridged(text: str) -> str:
    if len(text) <= _LONGEST_TOOL_RESULT:
        return text
    half, omitted = _LONGEST_TOOL_RESULT // 2, len(text) - _LONGEST_TOOL_RESULT
    return f"{text[:half]}\n[{omitted:,} characters are left out here. Ask for less at a time.]\n{text[-half:]}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fenced(text: str) -> str:
    """In a fence that the text cannot close, so that one agent's output cannot pose as another section."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"
