"""`omc swarm logs`: a run's model calls, messages, tool calls and commands, and how its flow went."""

from collections.abc import AsyncIterator

from godotz.api import SwarmRun
from godotz.api.values import Json, dollars, timestamp
from godotz.runs.transcript import Item, Skip, Transcript
from godotz.swarm.payloads import Standing, Task
from godotz.swarm.prompting.prompts import text_of
from godotz.swarm.run.notes import title_of
from godotz.swarm.run.records import Call, Finished, ToolCallRecord
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.transcripts import Entry

_PREFIXES = {"prompt": "  user> ", "instruction": "  user> ", "tool_call": "  > ", "notice": "  ! "}
_OUTCOMES = {"Chosen": "was chosen", "PassedOver": "was passed over", "Rejected": "was rejected", "Failed": "failed"}


class RunLog:
    def __init__(self, files: RunFiles, agent: str | None, *, with_prompts: bool) -> None:
        self._files = files
        self._transcript = Transcript(agent, with_prompts=with_prompts)
        self._last_call: tuple[Task, str] | None = None
        """If a session's tool call is what was shown last."""

    async def news(self, run: SwarmRun) -> AsyncIterator[tuple[str, Json]]:
        """What has not been shown yet, as text and as JSON."""
        for item in await self._transcript.news(run, self._files):
            shown = await self._transcript.as_json(item, self._files)
            yield self._in_words(item, shown), shown

    def _in_words(self, item: Item, shown: Json) -> str:
        source = item.source
        if isinstance(source, Entry):
            return self._event(source)
        self._last_call = None
        if isinstance(source, Skip):
            return f"{source.agent} was skipped. {source.why}"
        return _outcome(source, shown) if isinstance(source, Finished) else _text(source, shown)

    def _event(self, entry: Entry) -> str:
        event = entry.event
        lines = [f"{timestamp(event.at)} {title_of(event.task)} {entry.heading}"]
        if event.kind == "tool_result" and self._last_call != (event.task, event.call_id):
            lines += _quoted("  > ", entry.arguments)
        self._last_call = (event.task, event.call_id) if event.kind == "tool_call" else None
        return "\n".join(lines + _quoted(_PREFIXES.get(event.kind, "  | "), event.text))


def _text(record: Call | ToolCallRecord, shown: Json) -> str:
    if isinstance(record, ToolCallRecord):
        ending = ", failed" if record.is_error else ""
        name = " ".join(record.name.split())  # a model has chosen it
        lines = [f"{shown['time']} {title_of(record.task)} ran {name}: {record.seconds:.1f} s{ending}"]
        return "\n".join(lines + _quoted("  > ", record.arguments) + _quoted("  | ", shown["result"]))
    figures = (
        f"{record.input_tokens:,} in, {record.output_tokens:,} out, {dollars(record.cost_usd)}, {record.seconds:.1f} s"
    )
    remarks = ", condensing its input" * bool(record.part) + ", cut short" * record.was_cut
    lines = [f"{shown['time']} {title_of(record.task)} on {record.model}: {figures}{remarks}"]
    for message in shown.get("messages", ()):
        lines += _quoted(f"  {message['role']}> ", text_of(message))
    lines += _quoted("  | ", shown["reply"])
    return "\n".join([*lines, f"  Not accepted. {record.complaint}"] if record.complaint else lines)


def _outcome(finished: Finished, shown: Json) -> str:
    if finished.failure is not None:
        return "\n".join([f"{title_of(finished.task)} failed:", *_quoted("  ! ", finished.failure)])
    if finished.choice:
        heading = f"{title_of(finished.task)} goes on with attempt {finished.choice.candidate}:"
        return "\n".join([heading, *(line for each in finished.choice.standings for line in _standing(each))])
    answer = shown["approval"]
    heading = f"{title_of(finished.task)} was approved" + (f" by {answer['by']}" if answer["by"] else "")
    return "\n".join([heading, *_quoted("  | ", answer["reason"])])


def _standing(standing: Standing) -> list[str]:
    scores = ", ".join(f"{reviewer} {score:g}" for reviewer, score in standing.scores.items())
    line = f"  attempt {standing.candidate} {_OUTCOMES[standing.outcome]}" + (f" ({scores})" if scores else "")
    return [line, *_quoted("  ! ", standing.failure or "")]


def _quoted(prefix: str, content: str) -> list[str]:
    return [prefix + line for line in content.splitlines()]
