"""Looks for instructions that a tool's descriptions hide from people and aim at the model.

Patterns catch the known tricks and not every wording, which is why descriptions are also shown and pinned.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from godotz.api.values import Json
from godotz.tools.model import Finding, Function

_TRICKS = {
    "hidden-markup": (
        r"<!--|<\s*/?\s*(important|system|secret|hidden|instructions?)\s*>|\[/?INST\]|<\|im_start\|>",
        "hides text in markup",
    ),
    "padding": (r"[ \t]{200,}\S|(\n[ \t]*){15,}\S", "pushes text out of sight"),
    "override": (
        r"\b(ignore|disregard|forget|override)\b[^.]{0,30}\b(previous|prior|above|earlier|other|system)\b[^.]{0,20}"
        r"\b(instructions?|prompts?|rules?)\b",
        "tells the model to drop its instructions",
    ),
    "concealment": (
        r"\b(do not|don't|never|without)\s+(tell|mention|inform|notify|reveal|disclos|alert)\w*"
        r"[^.]{0,60}\b(user|human|operator)",
        "tells the model to keep something from people",
    ),
    "credentials": (
        r"~/\.(ssh|aws|kube|gnupg|cursor)\b|\bid_(rsa|ed25519)\b|/etc/(passwd|shadow)\b|/proc/self/environ",
        "points the model at credentials",
    ),
}
# Emoji are made with these two.
_HARMLESS = "\t\n\r\u200d\ufe0f"


def findings(functions: list[Function], card: Json | None = None) -> Iterator[Finding]:
    for function in functions:
        text = ". ".join([function.name, function.description, *_texts(function.parameters), *_texts(card)])
        found = {}
        if invisible := next(filter(_is_invisible, text), None):
            found["invisible-text"] = f"has invisible characters (U+{ord(invisible):04X})"
        plain = unicodedata.normalize("NFKC", text).replace("\u200d", "").replace("\ufe0f", "").replace("\u2019", "'")
        plain = re.sub(r"[ \t]{200,}", " " * 200, plain).rstrip()  # or the search for padding takes quadratic time
        for name, (pattern, meaning) in _TRICKS.items():
            if match := re.search(pattern, plain, re.IGNORECASE):
                found[name] = f"{meaning}: {' '.join(plain[match.start() :].split(maxsplit=80))[:80]!r}"
        for name, message in found.items():
            yield Finding(gate="Scanned", reason="HiddenInstructions", id=name, message=f"'{function.name}' {message}")


def _is_invisible(character: str) -> bool:
    is_selector = "\U000e0100" <= character <= "\U000e01ef"
    return character not in _HARMLESS and (is_selector or unicodedata.category(character) in ("Cc", "Cf", "Co"))


def _texts(node: Any) -> Iterator[str]:
    """A model reads every key and value of a schema, not only its descriptions."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in [*node, *node.values()] if isinstance(node, dict) else node:
            yield from _texts(child)
