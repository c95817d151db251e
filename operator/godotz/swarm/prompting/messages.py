"""Messages as they are sent, so that a turn encodes and measures only those that it adds."""

import json
from dataclasses import dataclass
from typing import Any

from godotz.api.values import Json
from godotz.swarm.prompting import prompts


@dataclass(frozen=True)
class Messages:
    encoded: bytes = b""
    """A JSON array without its brackets."""
    size: int = 0
    """What they take of the context, in bytes."""

    @staticmethod
    def of(messages: list[Json]) -> "Messages":
        return Messages(_encoded(messages)[1:-1], prompts.size(messages))

    def __add__(self, later: "Messages") -> "Messages":
        if not (self.encoded and later.encoded):
            return self if self.encoded else later
        size = self.size + len(prompts.BETWEEN_MESSAGES) + later.size
        return Messages(b"%s, %s" % (self.encoded, later.encoded), size)

    def holds(self, text: str) -> bool:
        return _encoded(text)[1:-1] in self.encoded

    def decoded(self) -> list[Json]:
        return list(json.loads(b"[%s]" % self.encoded))

    def request(self, model: str | None, tools: list[Json]) -> bytes:
        """The gateway finds a stored reply by the hash of these bytes, so they must not change between releases."""
        offered = b', "tools": %s' % _encoded(tools) if tools else b""
        return b'{"model": %s, "messages": [%s]%s}' % (_encoded(model), self.encoded, offered)


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
