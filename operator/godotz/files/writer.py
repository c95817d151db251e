"""Writes YAML that kubectl reads back as the same data."""

from collections.abc import Iterable
from typing import Any

import yaml

from godotz.files.scalars import resolve


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    if any(separator in text for separator in "\x85\u2028\u2029"):
        style: str | None = '"'  # YAML 1.1 takes these for line ends unless they are escaped
    else:
        style = "|" if "\n" in text else "'" if resolve(text) != text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
