"""Anthropic's Messages API."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from godotz.api.values import Json
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.chat import error_in
from godotz.gateway.protocols.fields import count_of, object_of, objects_of, positive, text_of, to_json, without
from godotz.gateway.protocols.protocol import DEFAULT_TOOL_USES, Offer, Protocol, forced_tool
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import (
    ANOTHER_MODEL,
    BUILT_IN_TOOL_TOKENS,
    RUNS_AT_PROVIDER,
    STORED,
    Survey,
    cannot_meter,
)
from godotz.ledger.responses import GatewayError
from godotz.routing.routes import Upstream

_COUNTED_FIELDS = "model messages system tools tool_choice thinking output_config output_format"
_OTHER_FIELDS = """
    max_tokens stream stop_sequences temperature top_p top_k metadata cache_control context_management compaction
    service_tier speed inference_geo safeguards diagnostics
"""
# The client runs these, and Anthropic defines them.
_BUILT_IN_CLIENT_TOOLS = ("bash_", "text_editor_", "computer_", "memory_", "browser_")
# Later versions filter their results with code, in passes that max_uses does not count.
_CAPPED_TOOLS = ("web_search_20250305", "web_fetch_20250910")
_PLAIN_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use", "server_tool_use", "compaction", "tool_removal")
_BLOCKS_WITH_CONTENT = (
    "tool_result",
    "search_result",
    "web_search_tool_result",
    "web_search_result",
    "web_search_tool_result_error",
    "web_fetch_tool_result",
    "web_fetch_result",
    "web_fetch_tool_result_error",
)
# Anthropic has no such values, and charges no more for its own.
_OPENROUTER_TIERS = ("priority", "fast")
_ORDINARY = (None, "standard", "global")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COUNTS = (*_INPUT_COUNTS, "output_tokens")
LEAST_THINKING_TOKENS = 1024
EFFORT_TOKENS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
"""The budget of thinking that stands for each effort, as in LiteLLM."""


class Messages(Protocol):
    name = "messages"
    replay_prefix = b"AnthropicMessages"
    known_fields = frozenset(f"{_COUNTED_FIELDS} {_OTHER_FIELDS}".split())
    refused_fields = {  # noqa: RUF012
        "container": RUNS_AT_PROVIDER,
        "mcp_servers": RUNS_AT_PROVIDER,
        "plugins": RUNS_AT_PROVIDER,
        "thread": STORED,
        "resumption": STORED,
        "models": ANOTHER_MODEL,
        "preset": ANOTHER_MODEL,
    }
    can_count = True
    noteworthy = re.compile(rb'"(?:message_(?:start|delta|stop)|error)"')
    output_mark = re.compile(rb"content_block_(?:delta|stop)")

    def survey_content(self, body: Json, survey: Survey) -> None:
        tools = objects_of(body.get("tools"))
        survey.has_instructions = bool(tools or body.get("output_config") or body.get("output_format"))
        survey.factors = _factors(body)
        if body.get("service_tier") in _OPENROUTER_TIERS:
            survey.tier = "priority"
        for edit in objects_of(object_of(body.get("context_management")).get("edits")):
            if not text_of(edit.get("type")).startswith("clear_"):  # a compaction reads the prompt once more
                survey.passes = 2
        for holder in (body, *tools):
            survey.add_cache_control(holder)
        survey.added_tokens += BUILT_IN_TOOL_TOKENS * sum(map(_is_built_in, tools))
        # The list grows as it is read, since blocks hold blocks.
        blocks = objects_of(body.get("system"))
        for message in objects_of(body.get("messages")):
            blocks += objects_of(message.get("content"))
        references = Counter[str]()
        for block in blocks:
            if block.get("type") == "tool_reference":
                references[text_of(block.get("tool_name") or block.get("name"))] += 1
            else:
                blocks += _survey_block(block, survey)
        for tool in tools:  # Anthropic writes a definition out at each reference to it
            if times := references[text_of(tool.get("name"))]:
                survey.added_tokens += times * len(to_json(tool))

    def offer(self, body: Json, permitted: Collection[str]) -> Offer:
        tools = objects_of(body.get("tools"))
        if not any(map(_provider_tool, tools)):
            return Offer(body)
        choice = object_of(body.get("tool_choice"))
        kept, removed = [], []
        uses = Counter[str]()
        for tool in tools:
            name = _provider_tool(tool)
            if not name:
                kept.append(tool)
            elif name in permitted and tool["type"] in _CAPPED_TOOLS:
                kept.append(tool | {"max_uses": positive(tool, "max_uses") or DEFAULT_TOOL_USES})
                uses[name] += kept[-1]["max_uses"]
            elif choice.get("type") == "tool" and choice.get("name") == tool.get("name"):
                raise forced_tool(name)
            else:
                removed.append(name)
        if not kept and choice.get("type") == "any":
            raise forced_tool(removed[0])
        body = body | {"tools": kept} if kept else without(body, "tools", "tool_choice")
        return Offer(body, tuple(removed), uses.total(), uses["web_search"])

    def output_limit(self, body: Json) -> int | None:
        """Anthropic takes 0, to fill the cache and write nothing."""
        return 0 if body.get("max_tokens") == 0 else positive(body, "max_tokens")

    def prepared(self, body: Json, upstream: Upstream, limit: int) -> Json:
        """A budget of thinking must stay below a limit that was lowered."""
        thinking = object_of(body.get("thinking"))
        if limit != body.get("max_tokens") and count_of(thinking.get("budget_tokens")) >= limit:
            has_room = limit // 2 >= LEAST_THINKING_TOKENS
            body = body | {"thinking": thinking | {"budget_tokens": limit // 2} if has_room else {"type": "disabled"}}
        return body | {"max_tokens": limit}

    def with_effort(self, body: Json, upstream: Upstream, limit: int) -> Json:
        effort = upstream.reasoning_effort or ""
        forces_tool = object_of(body.get("tool_choice")).get("type") in ("any", "tool")
        if body.get("thinking") or effort not in EFFORT_TOKENS or forces_tool:
            return body
        if upstream.has_adaptive_thinking:
            config = {"effort": "low" if effort == "minimal" else effort} | object_of(body.get("output_config"))
            return body | {"thinking": {"type": "adaptive"}, "output_config": config}
        if EFFORT_TOKENS[effort] >= limit:
            return body
        return body | {"thinking": {"type": "enabled", "budget_tokens": EFFORT_TOKENS[effort]}}

    def url(self, api_base: str, model: str, action: Action, stream: bool) -> str:
        root = api_base.removesuffix("/v1")
        return f"{root}/v1/messages/count_tokens" if action == "count" else f"{root}/v1/messages"

    def headers(self, upstream: Upstream) -> dict[str, str]:
        version = {"anthropic-version": "2023-06-01"}
        if upstream.api_key and upstream.provider == "anthropic":
            return version | {"x-api-key": upstream.api_key}
        return version | super().headers(upstream)

    def read_reply(self, reply: Json, report: Report) -> None:
        report.error = error_in(reply)
        report.has_output |= bool(reply.get("content"))
        _read_usage(object_of(reply.get("usage")), report)

    def read_event(self, event: Json, report: Report) -> None:
        kind = event.get("type")
        if kind == "message_start":
            usage = object_of(object_of(event.get("message")).get("usage"))
            _read_usage(without(usage, "output_tokens"), report)
        elif kind == "message_delta":
            _read_usage(object_of(event.get("usage")), report)
            report.is_finished |= bool(object_of(event.get("delta")).get("stop_reason"))
        elif kind == "message_stop":
            report.is_finished = report.is_over = True
        elif event.get("error"):
            report.error = error_in(event)

    def error_frame(self, error: GatewayError) -> bytes:
        return b"event: error\ndata: %s\n\n" % to_json(error.body)

    def count_request(self, body: Json) -> Json:
        """Without the edits to its context, which can only lower the count."""
        return {name: body[name] for name in _COUNTED_FIELDS.split() if name in body}


def _survey_block(block: Json, survey: Survey) -> list[Json]:
    """Returns the blocks inside it."""
    kind = block.get("type")
    survey.add_cache_control(block)
    if kind in _BLOCKS_WITH_CONTENT:
        return objects_of(block.get("content"))
    if kind in ("image", "document"):
        return _survey_source(kind, object_of(block.get("source")), survey)
    if kind == "tool_addition":
        return _survey_added_tool(object_of(block.get("tool")), survey)
    if kind == "container_upload":
        raise cannot_meter("A container_upload", STORED)
    if kind not in _PLAIN_BLOCKS:
        survey.add_unknown(kind)
    return []


def _survey_source(kind: str, source: Json, survey: Survey) -> list[Json]:
    survey.images += kind == "image"
    match source.get("type"):
        case "content":
            return objects_of(source.get("content"))
        case "base64" if kind == "image":
            survey.add_image(source.get("data"))
        case "base64":
            survey.add_file(source.get("data"))
        case "url":
            survey.has_files |= kind != "image"
            survey.add_url(source.get("url"))
        case "file":
            raise cannot_meter("A file_id", STORED, "Send the file itself.")
        case other if other != "text":
            survey.add_unknown(other)
    return []


def _survey_added_tool(added: Json, survey: Survey) -> list[Json]:
    survey.has_instructions = True
    if added.get("type") != "tool_definition":
        return [added]
    tool = object_of(added.get("definition"))
    if name := _provider_tool(tool):
        raise cannot_meter(f"Adding '{name}' in a message", RUNS_AT_PROVIDER, "Offer it in 'tools'.")
    survey.add_cache_control(tool)
    survey.added_tokens += BUILT_IN_TOOL_TOKENS * _is_built_in(tool)
    return []


def _is_built_in(tool: Json) -> bool:
    return text_of(tool.get("type")).startswith(_BUILT_IN_CLIENT_TOOLS)


def _provider_tool(tool: Json) -> str:
    """Its name without the version, or nothing if the client runs it."""
    if tool.get("type") in (None, "", "custom") or _is_built_in(tool):
        return ""
    return re.sub(r"_\d{8}$", "", str(tool["type"])) or "unnamed"


def _factors(holder: Json) -> dict[str, str]:
    asked: dict[str, Any] = {name: holder.get(name) for name in ("speed", "inference_geo")}
    return {name: str(value)[:100] for name, value in asked.items() if value not in _ORDINARY}


def _read_usage(usage: Json, report: Report) -> None:
    """A stream's figures are running totals, each given only when it has changed."""
    counts = report.counts
    merged = counts | {name: count_of(usage[name]) for name in _COUNTS if usage.get(name) is not None}
    # Some servers split the input anew at the end, and others repeat it as zeros.
    if sum(merged.get(name, 0) for name in _INPUT_COUNTS) >= sum(counts.get(name, 0) for name in _INPUT_COUNTS):
        counts |= merged
    elif "output_tokens" in merged:
        counts["output_tokens"] = merged["output_tokens"]
    # A compaction is billed, but is left out of the totals.
    compactions = [each for each in objects_of(usage.get("iterations")) if each.get("type") == "compaction"]
    for name in _COUNTS if compactions else ():
        counts[f"compaction {name}"] = sum(count_of(each.get(name)) for each in compactions)
    fresh, reads, writes, output = (counts.get(name, 0) + counts.get(f"compaction {name}", 0) for name in _COUNTS)
    report.input_tokens = fresh + reads + writes
    report.output_tokens = output if "output_tokens" in counts else None
    report.cache_reads = reads
    report.cache_writes = writes
    if creation := object_of(usage.get("cache_creation")):
        report.hour_writes = count_of(creation.get("ephemeral_1h_input_tokens"))
    if tool_use := object_of(usage.get("server_tool_use")):
        report.searches = count_of(tool_use.get("web_search_requests"))
    report.factors |= {name: text_of(usage[name]) for name in ("speed", "inference_geo") if usage.get(name)}
    report.billing = usage
