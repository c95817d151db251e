"""A model for a real harness, and what it must know of each: the names and arguments of that program's tools."""

import json
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module

from tests.support.stand_ins.provider import Answer, Request

Call = tuple[str, dict | str]
TASK_OF_SUBAGENT = "Do the small part."
TASK_OF_AGENT = "Do the whole job."


@dataclass(frozen=True)
class Harness:
    protocol: str
    """Its own provider's. On a route that speaks only chat it is translated, or set up for chat."""
    model: str
    """A deployment's, with a list price."""
    shell: Callable[[str], Call]
    write: Callable[[str, str], Call]
    """A new file, from its absolute path and its text."""
    tool: Callable[[str, dict], Call] | None
    """One of the agent's Tools, from its function's name and arguments. None if it can be given none."""
    subagent: Callable[[str], list] | None = None
    """The steps of a `ScriptedModel` that start one on a task and wait for it."""
    read: Callable[[str], Call] | None = None
    """A file, from its absolute path."""
    instructions: str = "AGENTS.md"
    lax_repository: dict[str, str] = field(default_factory=dict)
    """Files that try to turn approvals off. A hook or a server among them runs `touch /workspace/unasked`."""
    lax_home: dict[str, str] = field(default_factory=dict)
    """The same for the home folder, where the agent writes them."""
    headless: Callable[[str], list[str]] | None = None
    """Its own command for a prompt, with no adapter, for the benchmark. It gets the preset's files and variables."""
    logs_late: bool = False
    """True if it calls its model before it has written down the last result, which only the next save then has."""
    on_chat: "Harness | None" = None
    """If its tools differ for a model that it does not know."""

    def offers_tools(self, request: Request) -> bool:
        """A call on the side, such as the one for a session's title, does not."""
        return f'"name": "{self.shell("")[0]}"' in json.dumps(request.body)


def harness_named(name):
    return import_module(f"tests.support.coding_agents.harnesses.{name.replace('-', '_')}").HARNESS


class ScriptedModel:
    """A route's script. Each step is a Call, an Answer, a text, or a function that makes one of them of the request."""

    def __init__(self, harness, *steps, of_subagent=()):
        self.requests = []
        """Of the agent's own conversation."""
        self.steps = deque(steps)
        self._steps_of_subagent = deque(of_subagent)
        self._harness = harness

    def __call__(self, request):
        if not self._harness.offers_tools(request):
            return "A title"
        told = json.dumps(request.body)
        if TASK_OF_SUBAGENT in told and TASK_OF_AGENT not in told:
            return _next_answer(self._steps_of_subagent, request)
        self.requests.append(request)
        return _next_answer(self.steps, request)


def _next_answer(steps, request):
    """The last is given again and again, as to a harness that retries."""
    step = steps.popleft() if len(steps) > 1 else steps[0]
    step = step(request) if callable(step) else step
    if isinstance(step, tuple):
        step = Answer("", tool_calls=[step])
    return replace(Answer(step) if isinstance(step, str) else step, id_infix=uuid.uuid4().hex[:8])


def conversation(request):
    """Its messages, without the marks for the prompt cache, which move from one request to the next."""

    def unmarked(fields):
        fields.pop("cache_control", None)
        return fields["text"] if fields.keys() == {"type", "text"} else fields

    messages = next(request.body[name] for name in ("messages", "input", "contents") if name in request.body)
    plain = json.loads(json.dumps(messages), object_hook=unmarked)
    return [each | {"content": [each["content"]]} if isinstance(each.get("content"), str) else each for each in plain]
