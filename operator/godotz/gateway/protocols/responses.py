"""OpenAI's Responses API."""

import re
from collections.abc import Collection
from typing import Any

from godotz.api.values import Json
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.chat import error_in, tier_of
from godotz.gateway.protocols.fields import count_of, object_of, objects_of, positive, text_of, to_json
from godotz.gateway.protocols.protocol import DEFAULT_TOOL_USES, Offer, Protocol, forced_tool
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import ANOTHER_MODEL, AUDIO, BUILT_IN_TOOL_TOKENS, STORED, Survey, cannot_meter
from godotz.ledger.responses import GatewayError
from godotz.routing.routes import Upstream

_COUNTED_FIELDS = "model input instructions previous_response_id tools tool_choice parallel_tool_calls text reasoning"
_OTHER_FIELDS = """
    truncation max_output_tokens max_tool_calls stream stream_options include store temperature top_p top_logprobs user
    safety_identifier metadata client_metadata service_tier prompt_cache_key prompt_cache_retention
    prompt_cache_options context_management
"""
# The client runs these. The provider defines the second kind.
_CLIENT_TOOLS = ("function", "custom")
_BUILT_IN_CLIENT_TOOLS = ("local_shell", "apply_patch", "computer", "computer_use_preview")
_PLAIN_ITEMS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "local_shell_call_output",
    "shell_call",
    "shell_call_output",
    "apply_patch_call",
    "apply_patch_call_output",
    "computer_call",
    "tool_search_call",
    "compaction_trigger",
    "configuration_update",
)
_ITEMS_WITH_OUTPUT = ("function_call_output", "custom_tool_call_output", "computer_call_output")
_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")
_PLAIN_PARTS = ("input_text", "output_text", "refusal", "text")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Responses(Protocol):
    name = "responses"
    replay_prefix = b"OpenAIResponses"
    known_fields = frozenset(f"{_COUNTED_FIELDS} {_OTHER_FIELDS}".split())
    refused_fields = {  # noqa: RUF012
        "background": "the gateway would never see what the call has cost",
        "conversation": STORED,
        "prompt": STORED,
        "models": ANOTHER_MODEL,
        "preset": ANOTHER_MODEL,
        "plugins": "it runs at the provider, with no limit on its cost",
    }
    # Codex shows nothing of any other 429.
    error_types = {"budget_exceeded": "insufficient_quota"}  # noqa: RUF012
    can_count = True
    noteworthy = re.compile(rb'"(?:response\.(?:completed|incomplete|failed)"|error")')
    output_mark = re.compile(rb'"response\.(?:[a-z_]+\.delta|output_item\.done)"')

    def survey_content(self, body: Json, survey: Survey) -> None:
        survey.tier = tier_of(body.get("service_tier"))
        survey.has_instructions = bool(body.get("tools") or body.get("text"))
        if body.get("previous_response_id"):
            survey.add_id(body["previous_response_id"])
        if object_of(body.get("reasoning")).get("mode") not in (None, "standard"):
            survey.add_unknown("reasoning.mode")
        if body.get("context_management"):  # a compaction reads the prompt once more
            survey.passes = 2
        _survey_tools(body, survey)
        for item in (*objects_of(body.get("instructions")), *objects_of(body.get("input"))):
            _survey_item(item, survey)
            if item.get("type") == "web_search_call" and item.get("id") and body.get("store") is not False:
                survey.add_id(item["id"])

    def offer(self, body: Json, permitted: Collection[str]) -> Offer:
        holders = [item for item in objects_of(body.get("input")) if item.get("type") in _ITEMS_WITH_TOOLS]
        names = [_provider_tool(tool) for holder in (body, *holders) for tool in objects_of(holder.get("tools"))]
        if not any(names):
            return Offer(body)
        allowed = ("", "web_search") if "web_search" in permitted else ("",)
        removed = tuple(name for name in names if name not in allowed)
        if removed:
            _refuse_forced(body.get("tool_choice"), set(removed), is_any_left=len(removed) < len(names))
            body = _only(allowed, body)
            if holders:
                body = body | {"input": [_only(allowed, item) for item in objects_of(body["input"])]}
        if "web_search" not in names or "web_search" in removed:
            return Offer(body, removed)
        uses = positive(body, "max_tool_calls") or DEFAULT_TOOL_USES
        return Offer(body | {"max_tool_calls": uses}, removed, uses, uses)

    def output_limit(self, body: Json) -> int | None:
        return positive(body, "max_output_tokens")

    def prepared(self, body: Json, upstream: Upstream, limit: int) -> Json:
        return body | {"max_output_tokens": limit}

    def with_effort(self, body: Json, upstream: Upstream, limit: int) -> Json:
        reasoning = object_of(body.get("reasoning"))
        return body | {"reasoning": reasoning | {"effort": reasoning.get("effort") or upstream.reasoning_effort}}

    def url(self, api_base: str, model: str, action: Action, stream: bool) -> str:
        return f"{api_base}/responses/input_tokens" if action == "count" else f"{api_base}/responses"

    def read_reply(self, reply: Json, report: Report) -> None:
        items = objects_of(reply.get("output"))
        usage = object_of(reply.get("usage"))
        details = object_of(usage.get("input_tokens_details"))
        report.error = report.error or error_in(reply)
        report.has_output |= bool(items)
        report.ids = [id_ for each in (reply, *items) if (id_ := text_of(each.get("id")))]
        report.has_bare_reasoning = any(i.get("type") == "reasoning" and not i.get("encrypted_content") for i in items)
        report.searches = sum(item.get("type") == "web_search_call" for item in items)
        if reply.get("service_tier"):
            report.tier = tier_of(reply["service_tier"]) or "default"
        if "output_tokens" in usage:
            report.input_tokens = count_of(usage.get("input_tokens"))
            beyond_input = count_of(usage.get("total_tokens")) - report.input_tokens
            report.output_tokens = max(count_of(usage["output_tokens"]), beyond_input)
            report.cache_reads = count_of(details.get("cached_tokens"))
            report.cache_writes = count_of(details.get("cache_write_tokens"))
            report.billing = usage

    def read_event(self, event: Json, report: Report) -> None:
        if event.get("type") in _ENDINGS:
            self.read_reply(object_of(event.get("response")), report)
            report.is_finished = report.is_over = True
            if event["type"] == "response.failed":
                report.error = report.error or {"message": "the response failed"}
        elif event.get("type") == "error" or event.get("error"):
            report.error = error_in(event) or event

    def error_frame(self, error: GatewayError) -> bytes:
        failure = {"code": error.code, "message": error.message}
        response = {"object": "response", "status": "failed", "error": failure, "output": []}
        return b"event: response.failed\ndata: %s\n\n" % to_json({"type": "response.failed", "response": response})

    def count_request(self, body: Json) -> Json:
        return {name: body[name] for name in _COUNTED_FIELDS.split() if name in body}


def _survey_tools(holder: Json, survey: Survey) -> None:
    for tool in objects_of(holder.get("tools")):
        survey.has_instructions = True
        if tool.get("type") in (*_BUILT_IN_CLIENT_TOOLS, "shell"):
            survey.added_tokens += BUILT_IN_TOOL_TOKENS


def _survey_item(item: Json, survey: Survey) -> None:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    if kind == "message":
        if item.get("id") and item.get("content") is None:
            survey.add_id(item["id"])
        for part in objects_of(item.get("content")):
            _survey_part(part, survey)
    elif kind in _ITEMS_WITH_OUTPUT:
        for part in objects_of(item.get("output")):
            _survey_part(part, survey)
    elif kind in _ITEMS_WITH_TOOLS:
        _survey_tools(item, survey)
    elif kind in ("reasoning", "compaction"):
        has_text = any(part.get("text") for part in objects_of(item.get("content")))
        if item.get("id") and not item.get("encrypted_content") and not has_text:
            survey.add_id(item["id"])
    elif kind == "item_reference":
        survey.add_id(item.get("id"))
    elif kind == "web_search_call":
        survey.reference = "an earlier search"
    elif kind not in _PLAIN_ITEMS:
        survey.add_unknown(kind)


def _survey_part(part: Json, survey: Survey) -> None:
    kind = part.get("type")
    if part.get("file_id"):
        raise cannot_meter("A file_id", STORED, "Send the file itself.")
    if kind in ("input_image", "computer_screenshot"):
        survey.add_image_url(part.get("image_url"))
    elif kind == "input_file" and part.get("file_url"):
        survey.has_files = True
        survey.add_url(part["file_url"])
    elif kind == "input_file":
        survey.add_file(part.get("file_data"))
    elif kind in ("input_audio", "input_video"):
        raise cannot_meter(f"'{kind}'", AUDIO)
    elif kind not in _PLAIN_PARTS:
        survey.add_unknown(kind)


def _provider_tool(tool: Json) -> str:
    """Its name, or nothing if the client runs it."""
    kind = text_of(tool.get("type")) or "function"
    if kind == "namespace":
        is_clients = all(inner.get("type") in _CLIENT_TOOLS for inner in objects_of(tool.get("tools")))
    elif kind == "tool_search":
        is_clients = tool.get("execution") == "client"
    elif kind == "shell":
        is_clients = object_of(tool.get("environment")).get("type") in (None, "local")
    else:
        is_clients = kind in _CLIENT_TOOLS or kind in _BUILT_IN_CLIENT_TOOLS
    if is_clients:
        return ""
    return "web_search" if kind.startswith("web_search") else kind


def _only(allowed: tuple[str, ...], holder: Json) -> Json:
    if "tools" not in holder or holder.get("type") not in (None, *_ITEMS_WITH_TOOLS):
        return holder
    return holder | {"tools": [tool for tool in objects_of(holder["tools"]) if _provider_tool(tool) in allowed]}


def _refuse_forced(choice: Any, removed: set[str], is_any_left: bool) -> None:
    if choice == "required" and not is_any_left:
        raise forced_tool(min(removed))
    for chosen in (object_of(choice), *objects_of(object_of(choice).get("tools"))):
        if (name := _provider_tool(chosen)) in removed:
            raise forced_tool(name)
