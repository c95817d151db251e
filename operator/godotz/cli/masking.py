"""Keeps credentials out of what `omc` prints for a file in git. The operator has taken out those that it knows."""

import re
from typing import Any

from godotz.audit.events import without_credentials

MASKED = "[masked]"

_SECRET_KEY = re.compile(r"(password|passwd|secret|token|(api|access|private)[-_]?key|authorization)$", re.IGNORECASE)


def masked_data(value: Any, key: str = "") -> Any:
    """By what a text looks like, and by the name of its field."""
    if isinstance(value, dict):
        return {without_credentials(name): masked_data(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [masked_data(item, key) for item in value]
    if not isinstance(value, str):
        return value
    return MASKED if value and _SECRET_KEY.search(key) else without_credentials(value)
