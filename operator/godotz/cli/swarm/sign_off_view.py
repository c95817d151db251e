"""Shows what a sign-off asks about. Models wrote most of it, so nothing in it may hide or imitate a line."""

import os
import re

import typer

from godotz.cli.swarm import binary_patch
from godotz.common.visible_text import spelled_out
from godotz.errors import count
from godotz.runs.questions import Contents

_MOST_INPUTS = 50
_MOST_LINES = 40
_LONGEST_LINE = 400
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Printer:
    """Prints a file once, however many sign-offs show it."""

    def __init__(self, *, is_full: bool) -> None:
        self._is_full = is_full
        self._printed: set[str] = set()
        self._printed_patches: set[str] = set()

    def question(self, heading: str, message: str) -> None:
        _print(heading, bold=True)
        for line in message.split("\n"):
            _print(f"  > {line}")

    def tool_call(self, text: str) -> None:
        first, *rest = text.split("\n")
        _print(first)
        for line in rest:
            _print(f"  | {line}")

    def laid_out_call(self, heading: str, lines: list[tuple[str, str]]) -> None:
        _print(heading, bold=True)
        for kind, line in lines:
            colour = _COLOURS.get(line[:1]) if kind == "diff" else None
            _print(f"  {line}" if kind == "name" else f"  | {line}", colour=colour)

    def contents(self, contents: Contents) -> None:
        question = contents.question
        inputs = question.inputs if self._is_full else question.inputs[:_MOST_INPUTS]
        for title, digest in inputs:
            if digest == question.changes:
                _print(f"Input: {title} (the same as the patch)", bold=True)
            elif digest in self._printed:
                _print(f"Input: {title} ({digest[:12]}, shown above)", bold=True)
            else:
                _print(f"Input: {title} ({digest[:12]})", bold=True)
                self._input(contents.by_digest[digest])
                self._printed.add(digest)
        if len(inputs) < len(question.inputs):
            _note(f"And {count(len(question.inputs) - len(inputs), 'more input')}; --full shows all.")
        if question.changes is None:
            _print("The run has made no edits.", bold=True)
        elif question.changes in self._printed_patches:
            _print(f"Patch ({question.changes[:12]}, shown above)", bold=True)
        else:
            _print(f"Patch ({question.changes[:12]})", bold=True)
            self._patch(contents.by_digest[question.changes])
            self._printed_patches.add(question.changes)

    def _input(self, content: bytes) -> None:
        if self._leaves_out(content):
            return
        lines = _lines(content)
        shown = lines if self._is_full else [line[:_LONGEST_LINE] for line in lines[:_MOST_LINES]]
        for line in shown:
            _print(f"  | {line}")
        if shown != lines:
            _note(f"  Abridged from {count(len(lines), 'line')}, {count(len(content), 'byte')}; --full shows all.")

    def _patch(self, patch: bytes) -> None:
        """Never abridged. A NUL byte or a .gitattributes makes git pack any file, so packed ones are opened."""
        position = left_out = 0
        for hunk in binary_patch.HUNKS.finditer(patch):
            _print_diff(patch[position : hunk.start()])
            position = hunk.end()
            left_out += not self._packed_file(binary_patch.new_content(hunk))
        _print_diff(patch[position:])
        # Enough lines push the first ones out of a terminal's memory, so the last one says how many there were.
        files = count(len(re.findall(rb"^diff --git ", patch, re.MULTILINE)), "file")
        unseen = f" You have not seen the content of {count(left_out, 'binary file')}." if left_out else ""
        _print(f"End of the patch: {files}, {count(len(_lines(patch)), 'line')}.{unseen}", bold=True)

    def _packed_file(self, parts: list[binary_patch.Part] | None) -> bool:
        """False if it is not shown."""
        if parts is None:
            _note("Git has packed this file as binary, and it is too large or too damaged to show.")
            return False
        _note("Git has packed this file as binary. This is its new content:")
        if self._leaves_out(b"".join(part for part in parts if isinstance(part, bytes))):
            return False
        for part in parts:
            if isinstance(part, bytes):
                for line in _lines(part):
                    _print(f"  | {line}")
            else:
                _note(f"  Bytes {part.start + 1:,} to {part.stop:,} of its old content.")
        return True

    def _leaves_out(self, content: bytes) -> bool:
        """It says so if it does."""
        if self._is_full or _is_text(content):
            return False
        _note(f"  Binary content of {count(len(content), 'byte')} is not shown; --full shows it.")
        return True


def _print_diff(diff: bytes) -> None:
    for line in _lines(diff):
        _print(line, colour=_COLOURS.get(line[:1]), bold=line.startswith("diff "))


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _lines(content: bytes) -> list[str]:
    """Only a line feed ends one, as for git."""
    return content.decode(errors="backslashreplace").removesuffix("\n").split("\n") if content else []


def _note(text: str) -> None:
    _print(text, colour="yellow")


def _print(line: str, *, colour: str | None = None, bold: bool = False) -> None:
    """Stricter than `say`: characters of no width matter in code, so they are spelled out too."""
    visible = spelled_out(line)
    is_plain = os.environ.get("NO_COLOR") or not (colour or bold)
    typer.echo(visible if is_plain else typer.style(visible, fg=colour, bold=bold or None))
