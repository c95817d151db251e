"""OpenAI's chat completions, as OpenAI and the many compatible servers speak them."""

import re
from collections.abc import Collection
from typing import Any

from godotz.api.values import Json
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.fields import count_of, object_of, objects_of, positive, text_of, to_json, without
from godotz.gateway.protocols.protocol import Offer, Protocol, forced_tool, refused_field
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import ANOTHER_MODEL, AUDIO, RUNS_AT_PROVIDER, STORED, Survey, cannot_meter
from godotz.routing.routes import Upstream

_OPENAI_FIELDS = """
    model messages max_tokens max_completion_tokens n stream stream_options tools tool_choice parallel_tool_calls
    functions function_call response_format reasoning_effort verbosity temperature top_p presence_penalty
    frequency_penalty logit_bias logprobs top_logprobs seed stop user safety_identifier metadata store service_tier
    prompt_cache_key prompt_cache_retention prompt_cache_options prediction modalities web_search_options
"""
_OTHER_SERVERS_FIELDS = """
    top_k min_p top_a repetition_penalty repeat_penalty random_seed best_of thinking enable_thinking reasoning
    reasoning_format include_reasoning chat_template_kwargs tool_stream cache_control cache_prompt usage session_id
    promptCacheKey
"""
_LIMITS = ("max_tokens", "max_completion_tokens")
_CLIENT_TOOLS = (None, "function", "custom")
_PLAIN_PARTS = ("text", "refusal", "thinking")
_TIERS = {"auto": None, "default": None, "on_demand": None, "fast": "priority"}
_ANOTHER_LIMIT = "some servers take it in the place of max_tokens"
# It counts by itself, and refuses a field that it does not know.
_NO_STREAM_OPTIONS = ("mistral",)


class Chat(Protocol):
    name = "chat"
    replay_prefix = b""
    known_fields = frozenset((_OPENAI_FIELDS + _OTHER_SERVERS_FIELDS).split())
    refused_fields = {  # noqa: RUF012
        "audio": AUDIO,
        "models": ANOTHER_MODEL,
        "plugins": RUNS_AT_PROVIDER,
        "search_parameters": RUNS_AT_PROVIDER,
        "enable_search": RUNS_AT_PROVIDER,
        "data_sources": RUNS_AT_PROVIDER,
        "preset": ANOTHER_MODEL,
        "n_cmpl": "some servers take it in the place of n",
        "n_predict": _ANOTHER_LIMIT,
        "max_new_tokens": _ANOTHER_LIMIT,
    }
    noteworthy = re.compile(rb'"(?:usage"\s*:\s*\{|error"\s*:\s*[{"]|finish_reason"\s*:\s*")')
    output_mark = re.compile(rb'(?:content|reasoning|refusal|arguments|text)"\s*:\s*"[^"]')

    def survey_content(self, body: Json, survey: Survey) -> None:
        if body.get("modalities") not in (None, [], ["text"]):
            raise refused_field("modalities", AUDIO)
        survey.choices = max(positive(body, "n") or 1, positive(body, "best_of") or 1)
        survey.tier = tier_of(body.get("service_tier"))
        survey.has_instructions = any(body.get(name) for name in ("tools", "functions", "response_format"))
        if body.get("prediction"):  # what the model rejects of it is billed as output
            survey.added_output = len(to_json(body["prediction"]))
        for holder in (body, *objects_of(body.get("tools"))):
            survey.add_cache_control(holder)
        for message in objects_of(body.get("messages")):
            if message.get("audio"):
                raise cannot_meter("A message's audio", AUDIO)
            survey.add_cache_control(message)
            for part in objects_of(message.get("content")):
                _survey_part(part, survey)

    def offer(self, body: Json, permitted: Collection[str]) -> Offer:
        """No provider's tool has a cap on its uses in this protocol."""
        tools = objects_of(body.get("tools"))
        removed = [text_of(tool["type"]) for tool in tools if tool.get("type") not in _CLIENT_TOOLS]
        if removed:
            kept = [tool for tool in tools if tool.get("type") in _CLIENT_TOOLS]
            choice = body.get("tool_choice")
            if object_of(choice).get("type") in removed or (choice == "required" and not kept):
                raise forced_tool(removed[0])
            body = body | {"tools": kept} if kept else without(body, "tools", "tool_choice", "parallel_tool_calls")
        if body.get("web_search_options") is not None:
            return Offer(without(body, "web_search_options"), (*removed, "web_search"))
        return Offer(body, tuple(removed))

    def output_limit(self, body: Json) -> int | None:
        return min(filter(None, (positive(body, name) for name in _LIMITS)), default=None)

    def prepared(self, body: Json, upstream: Upstream, limit: int) -> Json:
        """The limit goes by the name that the deployment heeds, since it would refuse or ignore the other."""
        body = without(body, *_LIMITS) | {upstream.chat_limit_field: limit}
        if not body.get("stream"):
            return body
        if upstream.provider in _NO_STREAM_OPTIONS:
            return without(body, "stream_options")
        return body | {"stream_options": object_of(body.get("stream_options")) | {"include_usage": True}}

    def with_effort(self, body: Json, upstream: Upstream, limit: int) -> Json:
        if any(body.get(name) for name in ("reasoning_effort", "reasoning", "thinking")):
            return body
        if upstream.provider == "deepseek":
            return body | {"thinking": {"type": "disabled" if upstream.reasoning_effort == "none" else "enabled"}}
        return body | {"reasoning_effort": upstream.reasoning_effort}

    def url(self, api_base: str, model: str, action: Action, stream: bool) -> str:
        return f"{api_base}/chat/completions"

    def read_reply(self, reply: Json, report: Report) -> None:
        choices = objects_of(reply.get("choices"))
        report.has_output |= any(object_of(choice.get("message")).get("content") for choice in choices)
        report.error = report.error or error_in(reply)
        report.finish_choices(sum(bool(choice.get("finish_reason")) for choice in choices))
        for choice in choices:
            if choice.get("error") or choice.get("finish_reason") == "error":
                report.error = report.error or error_in(choice) or {"message": "the model failed while it wrote"}
        report.tier = _reported_tier(reply) or report.tier
        # Groq and Moonshot have places of their own for a stream's usage.
        for holder in (*choices, object_of(reply.get("x_groq")), reply):
            if usage := object_of(holder.get("usage")):
                _read_usage(usage, report)


def _survey_part(part: Json, survey: Survey) -> None:
    kind = part.get("type")
    survey.add_cache_control(part)
    if kind == "image_url":
        source = part.get("image_url")
        survey.add_image_url(source.get("url") if isinstance(source, dict) else source)
    elif kind == "file":
        if object_of(part.get("file")).get("file_id"):
            raise cannot_meter("A file_id", STORED, "Send the file itself.")
        survey.add_file(object_of(part.get("file")).get("file_data"))
    elif kind in ("input_audio", "audio_url", "video_url"):
        raise cannot_meter(f"'{kind}'", AUDIO)
    elif kind not in _PLAIN_PARTS:
        survey.add_unknown(kind)


def _read_usage(usage: Json, report: Report) -> None:
    details = object_of(usage.get("prompt_tokens_details"))
    report.input_tokens = count_of(usage.get("prompt_tokens"))
    # Some providers count reasoning only in the total.
    beyond_input = count_of(usage.get("total_tokens")) - report.input_tokens
    has_count = usage.get("completion_tokens") is not None or beyond_input > 0
    report.output_tokens = max(count_of(usage.get("completion_tokens")), beyond_input) if has_count else None
    reads = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    report.cache_reads = count_of(reads)
    report.cache_writes = count_of(usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens"))
    report.billing = usage


def tier_of(value: Any) -> str | None:
    """As the price list names it. None is the ordinary one."""
    name = text_of(value)[:100]
    return _TIERS.get(name, name) or None


def _reported_tier(reply: Json) -> str | None:
    return (tier_of(reply["service_tier"]) or "default") if reply.get("service_tier") else None


def error_in(reply: Json) -> Json | None:
    error = reply.get("error")
    if isinstance(error, str) and error:
        return {"message": error}
    return object_of(error) or None
