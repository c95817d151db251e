"""Google's generateContent. It takes each field in camelCase or in snake_case."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from pydantic.alias_generators import to_snake

from godotz.api.values import Json
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.chat import error_in
from godotz.gateway.protocols.fields import count_of, object_of, objects_of, positive, text_of, to_json, without
from godotz.gateway.protocols.messages import EFFORT_TOKENS
from godotz.gateway.protocols.protocol import Offer, Protocol, forced_tool, refused_field
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import AUDIO, BUILT_IN_TOOL_TOKENS, STORED, Survey, cannot_meter
from godotz.ledger.responses import GatewayError
from godotz.routing.routes import Upstream


def _spellings(names: str) -> frozenset[str]:
    return frozenset(spelling for name in names.split() for spelling in (name, to_snake(name)))


_CLIENT_TOOLS = _spellings("functionDeclarations computerUse")
_SEARCHES = _spellings("googleSearch googleSearchRetrieval")
_PLAIN_FIELDS = _spellings(
    "text thought thoughtSignature functionCall executableCode codeExecutionResult partMetadata mediaResolution"
)
_INLINE_DATA = _spellings("inlineData")
_FILE_DATA = _spellings("fileData")
_FUNCTION_RESPONSE = _spellings("functionResponse")
_COUNTED_FIELDS = _spellings("contents systemInstruction tools toolConfig generationConfig")


class Gemini(Protocol):
    name = "gemini"
    replay_prefix = b"Gemini"
    known_fields = _COUNTED_FIELDS | _spellings("model safetySettings labels serviceTier store generateContentRequest")
    refused_fields = dict.fromkeys(_spellings("cachedContent"), STORED)
    can_count = True
    count_field = "totalTokens"
    noteworthy = re.compile(rb'"(?:usageMetadata|finishReason|blockReason|error)"')
    output_mark = re.compile(rb'"candidates"')

    def survey_content(self, body: Json, survey: Survey) -> None:
        if wrapped := object_of(_get(body, "generateContentRequest")):  # countTokens takes either form
            survey.has_url = self.survey(wrapped).has_url
        config = object_of(_get(body, "generationConfig"))
        modalities = _get(config, "responseModalities") or []
        if str(modalities).upper() not in ("[]", "['TEXT']"):
            raise refused_field("responseModalities", "the price list has a rate only for text")
        survey.choices = positive(config, _spelling(config, "candidateCount")) or 1
        tier = text_of(_get(body, "serviceTier")).lower().removeprefix("service_tier_")[:100]
        survey.tier = None if tier in ("", "standard", "unspecified") else tier
        survey.has_instructions = bool(body.get("tools") or config)
        for tool in objects_of(body.get("tools")):
            survey.added_tokens += BUILT_IN_TOOL_TOKENS * (_get(tool, "computerUse") is not None)
        # The list grows as it is read, since a function's response holds parts.
        contents = (*objects_of(_get(body, "systemInstruction")), *objects_of(body.get("contents")))
        parts = [part for content in contents for part in objects_of(content.get("parts"))]
        for part in parts:
            parts += _survey_part(part, survey)

    def offer(self, body: Json, permitted: Collection[str]) -> Offer:
        """None of Google's own tools has a cap on its uses."""
        tools = objects_of(body.get("tools"))
        others = [name for tool in tools for name in tool if name not in _CLIENT_TOOLS and tool[name] is not None]
        if not others:
            return Offer(body)
        removed = tuple("web_search" if name in _SEARCHES else to_snake(name[:100]) for name in others)
        clients = ({name: tool[name] for name in tool if name in _CLIENT_TOOLS} for tool in tools)
        kept = list(filter(None, clients))
        calling = object_of(_get(object_of(_get(body, "toolConfig")), "functionCallingConfig"))
        if not kept and calling.get("mode") == "ANY":
            raise forced_tool(removed[0])
        return Offer(body | {"tools": kept} if kept else without(body, "tools", *_spellings("toolConfig")), removed)

    def output_limit(self, body: Json) -> int | None:
        config = object_of(_get(body, "generationConfig"))
        return positive(config, _spelling(config, "maxOutputTokens"))

    def prepared(self, body: Json, upstream: Upstream, limit: int) -> Json:
        return _configured(body, "maxOutputTokens", limit)

    def with_effort(self, body: Json, upstream: Upstream, limit: int) -> Json:
        budget = EFFORT_TOKENS.get(upstream.reasoning_effort or "")
        if not budget or _get(object_of(_get(body, "generationConfig")), "thinkingConfig"):
            return body
        return _configured(body, "thinkingConfig", {"thinkingBudget": budget})

    def with_model(self, body: Json, upstream: Upstream) -> Json:
        """It belongs in the URL, and in a request that countTokens wraps."""
        name = _spelling(body, "generateContentRequest")
        if name in body:
            return body | {name: object_of(body[name]) | {"model": f"models/{upstream.provider_model}"}}
        return without(body, "model")

    def url(self, api_base: str, model: str, action: Action, stream: bool) -> str:
        method = "countTokens" if action == "count" else "streamGenerateContent" if stream else "generateContent"
        return f"{api_base}/models/{quote(model, safe='')}:{method}"

    def headers(self, upstream: Upstream) -> dict[str, str]:
        return {"x-goog-api-key": upstream.api_key} if upstream.api_key else {}

    def read_reply(self, reply: Json, report: Report) -> None:
        candidates = objects_of(reply.get("candidates"))
        report.error = report.error or error_in(reply)
        report.has_output |= bool(candidates)
        report.finish_choices(sum(bool(candidate.get("finishReason")) for candidate in candidates))
        report.is_finished |= bool(object_of(reply.get("promptFeedback")).get("blockReason"))
        usage = object_of(reply.get("usageMetadata"))
        if "promptTokenCount" in usage:
            report.input_tokens = count_of(usage["promptTokenCount"]) + count_of(usage.get("toolUsePromptTokenCount"))
            written = count_of(usage.get("candidatesTokenCount")) + count_of(usage.get("thoughtsTokenCount"))
            report.output_tokens = max(written, count_of(usage.get("totalTokenCount")) - report.input_tokens)
            report.cache_reads = count_of(usage.get("cachedContentTokenCount"))

    def read_event(self, event: Json, report: Report) -> None:
        self.read_reply(event, report)
        has_output_count = "candidatesTokenCount" in object_of(event.get("usageMetadata"))
        report.is_over = report.is_finished and has_output_count

    def error_frame(self, error: GatewayError) -> bytes:
        """Google's clients look for an error outside any event."""
        return to_json({"error": {"code": error.status, "message": error.message, "status": "UNAVAILABLE"}}) + b"\n"

    def count_request(self, body: Json) -> Json:
        return {"generateContentRequest": {name: body[name] for name in body if name in _COUNTED_FIELDS}}


def _survey_part(part: Json, survey: Survey) -> list[Json]:
    """Returns the parts inside it."""
    inner = []
    for name, value in part.items():
        if name in _PLAIN_FIELDS or value is None:
            continue
        if name in _FUNCTION_RESPONSE:
            inner += objects_of(object_of(value).get("parts"))
        elif name in _INLINE_DATA or name in _FILE_DATA:
            _survey_media(object_of(value), survey, is_inline=name in _INLINE_DATA)
        else:
            survey.add_unknown(name)
    return inner


def _survey_media(media: Json, survey: Survey, is_inline: bool) -> None:
    kind = text_of(_get(media, "mimeType")).lower()
    if kind.startswith(("audio/", "video/")):
        raise cannot_meter("A recording", AUDIO)
    survey.images += kind.startswith("image/")
    if not is_inline:
        survey.add_url(_get(media, "fileUri"))
    elif kind.startswith("image/"):
        # Google's own SDKs write base64 in the alphabet for URLs.
        survey.add_image(text_of(media.get("data")).replace("-", "+").replace("_", "/"))
    elif not kind.startswith("text/"):
        survey.add_file(media.get("data"))


def _spelling(holder: Json, name: str) -> str:
    """The one that it uses."""
    snake = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    if snake in holder and name in holder:
        raise GatewayError(400, "invalid_request", f"The request has both '{name}' and '{snake}'. Keep one.")
    return snake if snake in holder else name


def _get(holder: Json, name: str) -> Any:
    return holder.get(_spelling(holder, name))


def _configured(body: Json, name: str, value: Any) -> Json:
    config = object_of(_get(body, "generationConfig"))
    return body | {_spelling(body, "generationConfig"): config | {_spelling(config, name): value}}
