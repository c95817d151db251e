"""OpenAI's embeddings, which cost only their input."""

import re
from collections.abc import Collection

from godotz.api.values import Json
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.chat import error_in
from godotz.gateway.protocols.fields import count_of, object_of
from godotz.gateway.protocols.protocol import Offer, Protocol
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import Survey, cannot_meter
from godotz.ledger.responses import GatewayError
from godotz.routing.routes import Upstream

# The markers and the task's prefix that a provider may put around each input.
_TOKENS_PER_INPUT = 32
# LiteLLM turns token ids back into text for some providers, so an id counts as its longest text.
_LONGEST_TOKEN_BYTES = 128
# OpenAI takes 300,000 tokens in one request.
_MOST_INPUTS = 1_000_000


class Embeddings(Protocol):
    name = "embeddings"
    replay_prefix = b"OpenAIEmbeddings"
    known_fields = frozenset({"model", "input", "encoding_format", "dimensions", "user", "input_type", "truncate"})
    noteworthy = re.compile(rb'"usage"')
    output_mark = re.compile(rb'"embedding"')

    def survey_content(self, body: Json, survey: Survey) -> None:
        given = body.get("input")
        survey.is_batch = True
        inputs = given if isinstance(given, list) else [given]
        if len(inputs) > _MOST_INPUTS or sum(len(each) for each in inputs if isinstance(each, list)) > _MOST_INPUTS:
            raise GatewayError(
                413, "request_too_large", f"'input' may have {_MOST_INPUTS:,} texts or token ids at most."
            )
        for each in inputs:
            if isinstance(each, str):
                survey.added_tokens += _TOKENS_PER_INPUT
            elif isinstance(each, int):
                survey.added_tokens += _LONGEST_TOKEN_BYTES
            elif isinstance(each, list) and all(isinstance(token, int) for token in each):
                survey.added_tokens += _TOKENS_PER_INPUT + len(each) * _LONGEST_TOKEN_BYTES
            else:
                raise cannot_meter("This 'input'", "only text has a price here", "Send texts or token ids.")

    def offer(self, body: Json, permitted: Collection[str]) -> Offer:
        return Offer(body)

    def output_limit(self, body: Json) -> int | None:
        return 0

    def prepared(self, body: Json, upstream: Upstream, limit: int) -> Json:
        return body

    def url(self, api_base: str, model: str, action: Action, stream: bool) -> str:
        return f"{api_base}/embeddings"

    def read_reply(self, reply: Json, report: Report) -> None:
        usage = object_of(reply.get("usage"))
        report.error = error_in(reply)
        report.input_tokens = max(count_of(usage.get("prompt_tokens")), count_of(usage.get("total_tokens")))
        report.output_tokens = 0
        report.billing = usage
