"""How one request would go to one deployment: relayed or translated, with which output limit, and at what bound."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from godotz.api.values import Json
from godotz.gateway import bounds
from godotz.gateway.adapting import adapted
from godotz.gateway.client_request import ClientRequest
from godotz.gateway.openrouter import with_max_price
from godotz.gateway.protocols.chat import Chat
from godotz.gateway.protocols.fields import to_json
from godotz.gateway.protocols.protocol import Offer, Protocol
from godotz.gateway.protocols.survey import Survey, cannot_meter
from godotz.gateway.translate import litellm_client
from godotz.gateway.translate.dialects.openai import OpenAIChat
from godotz.gateway.translate.translation import Dialect, dialect_for
from godotz.ledger.ledger import Usage
from godotz.routing.prices import Pricing
from godotz.routing.providers import is_openrouter, takes_tools_in_chat
from godotz.routing.routes import Upstream

_CHAT = Chat()
# Others speak these protocols too, but are not known to heed a cap on a tool's uses.
_HEED_TOOL_CAPS = ("anthropic", "openai", "azure", "vertex_ai")
_WIDE_WINDOW_BETA = "context-1m"
_WIDE_WINDOW = 1_000_000
# Below this, a count would free too little to be worth a call.
_LEAST_TO_COUNT = 8192


@dataclass(slots=True)
class Plan:
    upstream: Upstream
    protocol: Protocol
    """The one that the reply comes in."""
    dialect: Dialect | None
    """Translates the reply, unless the request is relayed."""
    offer: Offer
    survey: Survey
    pricing: Pricing
    input_tokens: int
    """At most, in one pass."""
    limit: int
    is_limit_asked: bool
    is_counted: bool = False
    bound: Usage = field(init=False)

    def __post_init__(self) -> None:
        input_tokens = self.input_tokens * self.passes
        output = self.output_tokens
        has_hour_cache = self.survey.has_hour_cache or bool(self.unknown)
        cost = self.pricing.most(input_tokens, output, has_hour_cache=has_hour_cache)
        cost += self.pricing.fees(self.survey.images) * self.passes
        self.bound = Usage(cost + self.offer.searches * (self.pricing.search or 0), input_tokens + output, output)

    @property
    def passes(self) -> int:
        return self.survey.passes + self.offer.uses

    @property
    def output_tokens(self) -> int:
        return bounds.output_tokens(self.limit, self.survey, self.upstream) * self.passes

    @property
    def unknown(self) -> str:
        return bounds.unknown_in(self.survey, self.upstream) if self.survey.unknown else ""

    @property
    def needs_litellm(self) -> bool:
        return self.protocol.name not in self.upstream.protocols

    @property
    def body(self) -> Json:
        body = self.offer.body
        if self.upstream.reasoning_effort and not self.dialect:
            body = self.protocol.with_effort(body, self.upstream, self.limit)
        if self.upstream.is_from_catalog and is_openrouter(self.upstream) and not self.needs_litellm:
            body = with_max_price(body, self.pricing)
        return self.protocol.prepared(body, self.upstream, self.limit)

    @property
    def can_be_counted(self) -> bool:
        """What a URL holds may change between the count and the call."""
        if self.is_counted or self.unknown or self.survey.has_url or self.passes > 1:
            return False
        return self.protocol.can_count and self.input_tokens > _LEAST_TO_COUNT

    def with_count(self, count: int | None) -> Self:
        tokens = min(self.input_tokens, bounds.counted_tokens(count)) if count else self.input_tokens
        return replace(self, input_tokens=tokens, is_counted=True)

    def within(self, left: Usage) -> Self | None:
        """With a lower output limit that fits, if the client has left the limit open."""
        plan = self
        least = self.upstream.max_output_tokens
        while not self.is_limit_asked and plan.limit > least:
            if plan.bound.nano_usd <= left.nano_usd and plan.bound.tokens <= left.tokens:
                break
            plan = replace(plan, limit=max(plan.limit // 2, least))
        return None if plan is self else plan

    @property
    def why_so_dear(self) -> str:
        """For a refusal, where the size of the request does not explain its bound."""
        if self.unknown:
            return (
                f" The gateway does not know '{self.unknown}', so it reserves the model's whole window at its dearest "
                "rate. If that field or block leaves the price as it is, add it to the deployment's inertFields."
            )
        if self.offer.uses:
            return f" Each of the {self.offer.uses} uses of a provider's tool may fill the model's whole window."
        if self.survey.reference and not self.is_counted:
            return f" The request holds {self.survey.reference}, so the model's whole window is reserved."
        return ""


def plan_for(
    request: ClientRequest, upstream: Upstream, provider_tools: Collection[str], account_defaults: Collection[str] = ()
) -> Plan:
    """Raises a `GatewayError` if the request cannot go there."""
    if _needs_responses(request, upstream):
        upstream = upstream.model_copy(update={"protocols": ("responses",)})
    protocol, survey = request.protocol, request.survey
    dialect: Dialect | None = None
    size = request.prompt_bytes
    body = adapted(request.body, upstream) if request.wants_adapting else request.body
    if protocol.name in upstream.protocols:
        offer = protocol.offer(body, _boundable(provider_tools, upstream))
        survey = protocol.survey(body) if request.wants_adapting else survey
    else:
        if request.wants_adapting:
            dialect = OpenAIChat(body, request.model, request.stream, has_own_reasoning=True)
        else:
            dialect = dialect_for(protocol.name, body, request.model, request.stream)
        offer = Offer(dialect.body_for(upstream), tuple(dialect.removed))
        protocol = protocol if protocol.name == "embeddings" else _CHAT
        survey = protocol.survey(offer.body)
        size = len(to_json(offer.body))
        if protocol.name not in upstream.protocols:
            size += _added_by_litellm(offer.body, survey)
    inline = bounds.inline_tokens(size, survey, upstream)
    window = upstream.window
    if _WIDE_WINDOW_BETA in request.headers.get("anthropic-beta", ""):
        window = max(window, _WIDE_WINDOW)
    tokens = min(inline, window) if upstream.is_window_listed and not survey.is_batch else inline
    if survey.reference or offer.uses or bounds.unknown_in(survey, upstream):
        tokens = max(tokens, window)
    asked = protocol.output_limit(offer.body)
    limit = _output_limit(asked, upstream, inline, request.wants_default_limit)
    pricing = bounds.dearest_pricing(survey, upstream, account_defaults)
    return Plan(upstream, protocol, dialect, offer, survey, pricing, tokens, limit, asked is not None)


def _needs_responses(request: ClientRequest, upstream: Upstream) -> bool:
    """Whether the deployment speaks chat completions too, but would refuse this one."""
    if not request.body.get("tools") or "responses" not in upstream.protocols:
        return False
    if request.protocol.name == "chat":
        return not takes_tools_in_chat(upstream, request.body.get("reasoning_effort") or upstream.reasoning_effort)
    # The translation of another protocol may come with an effort.
    return request.protocol.name not in upstream.protocols and not takes_tools_in_chat(upstream, "medium")


def _boundable(provider_tools: Collection[str], upstream: Upstream) -> Collection[str]:
    if not provider_tools or not upstream.provider.startswith(_HEED_TOOL_CAPS):
        return ()
    return [name for name in provider_tools if name != "web_search" or upstream.tariff.search is not None]


def _added_by_litellm(body: Json, survey: Survey) -> int:
    if survey.has_url:
        raise cannot_meter("A URL", "the gateway would have to fetch it for this route's model", "Send its content.")
    return litellm_client.added_bytes(body)


def _output_limit(asked: int | None, upstream: Upstream, input_tokens: int, wants_default: bool) -> int:
    cap = upstream.max_output_tokens if wants_default else upstream.output_cap
    if asked is not None:
        return min(asked, cap) if cap else asked
    if not cap:
        return upstream.max_output_tokens
    if 2 * cap >= upstream.window:  # such a model shares its window with the reply, and refuses a limit beyond it
        return max(min(cap, upstream.window - input_tokens), upstream.max_output_tokens)
    return cap
