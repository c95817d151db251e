"""The most that a request can cost at a deployment, and what it did cost. docs/budgets.md has the reasoning."""

import logging
import math
from collections.abc import Collection

from godotz.gateway import openrouter
from godotz.gateway.protocols.images import image_tokens
from godotz.gateway.protocols.report import Report
from godotz.gateway.protocols.survey import Survey, cannot_meter
from godotz.ledger.ledger import Usage
from godotz.ledger.responses import GatewayError
from godotz.routing.prices import Pricing, to_usd
from godotz.routing.routes import Upstream

log = logging.getLogger(__name__)

# Tokens that a provider adds by itself: its chat template, and its instructions for tools and formats.
_TEMPLATE_TOKENS = 128
_INSTRUCTION_TOKENS = 1024
# OpenAI's Responses API takes no smaller limit, so LiteLLM raises it.
LEAST_OUTPUT_TOKENS = 16
# Providers call their count an estimate.
_COUNT_MARGIN = 1.02
_ONLY_CHEAPER_TIERS = ("flex",)


def inline_tokens(size: int, survey: Survey, upstream: Upstream) -> int:
    """No tokenizer makes more than one token of a byte, and the JSON around a message outweighs its markers."""
    tokens = size + survey.added_tokens + _TEMPLATE_TOKENS + _INSTRUCTION_TOKENS * survey.has_instructions
    for picture in survey.pictures:
        tokens += image_tokens(picture.size, upstream.base_model or upstream.model) - picture.length
    return tokens


def counted_tokens(count: int) -> int:
    return math.ceil(count * _COUNT_MARGIN) + _TEMPLATE_TOKENS


def unknown_in(survey: Survey, upstream: Upstream) -> str:
    """The first field or block that may change the price in a way that the gateway does not know."""
    return next((name for name in survey.unknown if name not in upstream.inert_fields), "")


def dearest_pricing(survey: Survey, upstream: Upstream, account_defaults: Collection[str]) -> Pricing:
    """Raises a `GatewayError` if the request asks for something that has no price."""
    pricing = upstream.tariff
    asked = survey.factors | ({"service_tier": survey.tier} if survey.tier else {})
    for field, value in asked.items():
        is_priced = value in (*pricing.tiers, *_ONLY_CHEAPER_TIERS) or value in pricing.factors
        if not is_priced and field not in upstream.inert_fields:
            remedy = f"If it costs nothing more, add {field} to the deployment's inertFields"
            raise _unpriced(f"{field} '{value}'", upstream, remedy)
    if survey.has_hour_cache and pricing.rates[0].cache_write_1h is None:
        raise _unpriced("A cache with a ttl of 1h", upstream, "Set the deployment's price.cacheWrite1hPerMTok")
    if survey.has_files and upstream.has_file_fee:
        reason = f"{upstream.model} cannot read one, and OpenRouter would convert it at a fee for each page"
        raise cannot_meter("A file", reason, "Send its text.")
    # OpenRouter's field `provider` can name a provider's priority tier.
    if unknown_in(survey, upstream) or (upstream.is_from_catalog and "provider" in survey.unknown):
        return pricing.at_most(pricing.tiers, pricing.factors)
    possible = {*asked.values(), *account_defaults}
    return pricing.at_most(possible, possible) if possible else pricing


def _unpriced(what: str, upstream: Upstream, remedy: str) -> GatewayError:
    message = f"{what} has no price for {upstream.model}, so no budget could hold it. {remedy}, or leave it out."
    return GatewayError(400, "unsupported_parameter", message)


def output_tokens(limit: int, survey: Survey, upstream: Upstream) -> int:
    """Of one pass."""
    if not limit:
        return 0
    longest = max(limit, LEAST_OUTPUT_TOKENS) + upstream.max_reasoning_tokens + survey.added_output
    return longest * survey.choices


def charge(report: Report, survey: Survey, upstream: Upstream, output: int) -> Usage:
    """By the provider's counts, in the tier and region that it names, or else those that were asked for."""
    tokens = report.input_tokens
    writes = min(report.cache_writes, tokens)
    reads = min(report.cache_reads, tokens - writes)
    hour_writes = writes * survey.has_hour_cache if report.hour_writes is None else min(report.hour_writes, writes)
    tier = report.tier or survey.tier
    factors = survey.factors | report.factors
    pricing = upstream.tariff.under(tier, factors.values()) if tier or factors else upstream.tariff
    cost = pricing.cost(tokens, output, reads, writes, hour_writes) + report.searches * (pricing.search or 0)
    cost += pricing.fees(survey.images)
    billed = openrouter.billed(report, upstream)
    if billed > cost * 1.01:
        log.warning("%s billed $%f where its price gives $%f", upstream.model, to_usd(billed), to_usd(cost))
    # The catalogue's price is the dearest provider's, and mostly another one has answered.
    is_final = upstream.is_from_catalog and billed and report.is_finished and report.output_tokens is not None
    return Usage(billed if is_final else max(cost, billed), tokens + output, output, reads)
