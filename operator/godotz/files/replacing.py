"""Rewrites a user's file so that a full disk or a kill leaves it whole."""

from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.chmod(path.stat().st_mode)
    partial.replace(path)
