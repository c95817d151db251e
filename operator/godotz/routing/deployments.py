"""How a ModelRoute's deployment becomes an upstream: its host, its price and its limits."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from godotz.api.modelroute import Deployment, ModelRoute, Price
from godotz.api.values import Json, seconds, short_hash
from godotz.errors import StalledError, nearest
from godotz.routing.clouds import access_of, check_settings, cloud_of, endpoint, model_id
from godotz.routing.openrouter.entry import PricePending, listing_in
from godotz.routing.openrouter.listing import Listing
from godotz.routing.openrouter.names import SET_PRICE, catalog_name
from godotz.routing.price_list import PriceList, bundled
from godotz.routing.prices import Pricing, Rate, to_nano
from godotz.routing.providers import PUBLIC_HOSTS, protocols_of
from godotz.routing.routes import DEFAULT_CONTEXT_TOKENS, Route, Throttle, Upstream

_DEFAULT_OUTPUT_TOKENS = 8192
_DEFAULT_REASONING_TOKENS = 65_536

# These sign in with what they find on the gateway's machine, and would send that to any apiBase.
_AMBIENT_PROVIDERS = ("bedrock", "chatgpt", "github_copilot", "oci", "sagemaker", "vertex_ai")
# Their max_tokens is taken to bound the answer only.
_REASONING_APART = ("dashscope", "xai")
_REASONING_APART_AT_OPENROUTER = re.compile(r"openrouter/~?(qwen|x-ai)/")
# The gateway reserves for whichever provider they choose.
_OPENROUTER_FIELDS = ("provider", "route", "trace")
# The names that LiteLLM takes for OpenAI's reasoning models, whether they are listed or not.
_REASONING_NAMES = {"azure": r"o[134]|o_series/|gpt-[56]|gpt5_series|chat-latest", "openai": r"gpt-(5(?!-chat)|6)"}


class ReportedDeployment(Deployment):
    """As a team is told of it: with its price and limits worked out, and without its address."""

    default_output_tokens: int | None = None
    request_fee_usd: float | None = None
    image_fee_usd: float | None = None


def provider_of(model: str) -> str:
    """By the bundled list alone, which is what the gateway's LiteLLM goes by."""
    return cloud_of(model) or str(bundled().listing(model).get("litellm_provider") or model.partition("/")[0])


def listed_name(deployment: Deployment, prices: PriceList) -> str:
    """Under which the price list has it. A base model is looked for among its own provider's models first."""
    provider = provider_of(deployment.model)
    name = deployment.base_model or deployment.model
    if not (deployment.base_model or cloud_of(name)):
        return name
    bare = model_id(name) if cloud_of(name) in ("bedrock", "vertex_ai") else name.removeprefix(f"{provider}/")
    # An ARN ends in the model's id, unless it is an application's profile.
    bare = bare.rpartition("/")[2] if bare.startswith("arn:") else bare
    for candidate in (f"{provider}/{deployment.region}/{bare}", f"{provider}/{bare}", bare):
        if prices.entries.get(candidate, {}).get("litellm_provider", "").startswith(provider):
            return candidate
    return name


def host_of(deployment: Deployment) -> str:
    check_settings(deployment)
    if cloud_of(deployment.model):
        return urlsplit(endpoint(deployment.model, deployment.api_base, deployment.region)).hostname or ""
    provider = provider_of(deployment.model)
    if provider.startswith(_AMBIENT_PROVIDERS):
        raise StalledError(
            "UnsupportedProvider",
            f"'{deployment.model}' would use the gateway's own cloud identity; start it with bedrock/ or vertex_ai/ "
            "if it is there, or serve it from a LiteLLM of your own, and name that as model "
            "litellm_proxy/<model> with an apiBase",
        )
    if deployment.api_base:
        return urlsplit(deployment.api_base).hostname or ""
    if provider not in PUBLIC_HOSTS:
        raise StalledError(
            "UnknownHost",
            f"cannot tell which host serves '{deployment.model}'; set apiBase, or start the model with one of: "
            + ", ".join(f"{name}/" for name in PUBLIC_HOSTS),
        )
    return PUBLIC_HOSTS[provider]


def upstream_of(deployment: Deployment, prices: PriceList | None = None) -> Upstream:
    """Without its key."""
    if isinstance(deployment, ReportedDeployment):
        return _as_reported(deployment)
    host = host_of(deployment)
    if "/" not in deployment.model and not bundled().listing(deployment.model):
        raise StalledError(
            "UnknownProvider",
            f"'{deployment.model}' names no provider; for an OpenAI-compatible server write "
            f"'openai/{deployment.model}'",
        )
    prices = prices or bundled()
    name = listed_name(deployment, prices)
    if cloud_of(deployment.model) == "bedrock" and deployment.base_model and "arn:" in name:
        raise StalledError("InvalidSpec", "baseModel is an unlisted ARN; write the id of the model behind it")
    in_catalog = _in_catalog(deployment, prices)
    listing = _listing(deployment, prices)
    provider = provider_of(deployment.model)
    listed_window = int(listing.get("max_input_tokens") or 0)
    # OpenAI's reasoning models refuse max_tokens, and many other servers know nothing else.
    is_openais = host.endswith("api.openai.com") or (
        provider in _REASONING_NAMES
        and (listing.get("supports_reasoning") or re.search(_REASONING_NAMES[provider], name))
    )
    # Providers refuse an effort for a model that does not reason. DeepSeek's all think when they are told to.
    may_reason = not listing or listing.get("supports_reasoning") or provider == "deepseek"
    reasoning = deployment.max_reasoning_tokens
    counts_apart = provider in _REASONING_APART or (in_catalog and _REASONING_APART_AT_OPENROUTER.match(name))
    if reasoning is None and counts_apart and may_reason:
        reasoning = int(listing.get("max_output_tokens") or _DEFAULT_REASONING_TOKENS)
    return Upstream(
        model=deployment.model,
        api_base=deployment.api_base,
        tariff=in_catalog.pricing_of(name) if in_catalog else _pricing(deployment, prices, host),
        max_output_tokens=_output_tokens(deployment, prices),
        output_cap=deployment.max_output_tokens or int(listing.get("max_output_tokens") or 0) or None,
        max_reasoning_tokens=reasoning or 0,
        reasoning_effort=deployment.reasoning_effort if may_reason else None,
        has_vision=bool(listing.get("supports_vision")) if deployment.vision is None else deployment.vision,
        throttle=Throttle(concurrency=deployment.max_concurrency, rpm=deployment.rpm, tpm=deployment.tpm),
        provider=provider,
        protocols=protocols_of(deployment, provider, listing),
        inert_fields=(*(deployment.inert_fields or ()), *(_OPENROUTER_FIELDS if in_catalog else ())),
        window=max(listed_window, deployment.context_tokens or 0) or DEFAULT_CONTEXT_TOKENS,
        is_window_listed=bool(listed_window),
        chat_limit_field="max_completion_tokens" if is_openais else "max_tokens",
        has_adaptive_thinking=bool(listing.get("supports_adaptive_thinking")),
        timeout_seconds=seconds(deployment.timeout) if deployment.timeout else None,
        base_model=name if deployment.base_model else None,
        cloud=access_of(deployment),
        is_from_catalog=in_catalog is not None,
        has_file_fee=in_catalog is not None and not in_catalog.reads_files,
    )


def _in_catalog(deployment: Deployment, prices: PriceList) -> Listing | None:
    """None if its price is not OpenRouter's to give. Raises `StalledError` if that gives none."""
    name = catalog_name(deployment)
    try:
        return listing_in(prices.open_router, name) if name else None
    except PricePending:
        if prices.pricing(name or ""):  # a list that was fetched from LiteLLM has some of these models
            return None
        raise


def _listing(deployment: Deployment, prices: PriceList) -> Json:
    """Its limits and abilities, by the names that they have in LiteLLM's list."""
    with suppress(StalledError):
        if in_catalog := _in_catalog(deployment, prices):
            return in_catalog.as_litellm_entry()
    return prices.listing(listed_name(deployment, prices))


def _as_reported(deployment: ReportedDeployment) -> Upstream:
    """Enough to work out a cost, and not to make a call."""
    if deployment.price is None:
        raise StalledError("NoPrice", f"'{deployment.model}' has no price")
    fees = {"request": to_nano(deployment.request_fee_usd or 0), "image": to_nano(deployment.image_fee_usd or 0)}
    return Upstream(
        model=deployment.model,
        api_base=None,
        tariff=_declared(deployment.price, None).model_copy(update=fees),
        max_output_tokens=deployment.default_output_tokens or _DEFAULT_OUTPUT_TOKENS,
        output_cap=deployment.max_output_tokens,
        max_reasoning_tokens=deployment.max_reasoning_tokens or 0,
    )


def route_of(route: ModelRoute, upstreams: list[Upstream]) -> Route:
    revisions = [short_hash([route.name, route.spec.serial, each.as_written()], 24) for each in route.spec.deployments]
    return Route(
        alias=route.alias,
        upstreams=[
            upstream.model_copy(update={"revision": revision})
            for upstream, revision in zip(upstreams, revisions, strict=True)
        ],
        fallbacks=route.spec.fallbacks,
        vision_fallback=route.spec.vision_fallback,
        strategy=route.spec.strategy,
        cache_seconds=seconds(route.spec.cache_ttl or ""),
        seniority=route.seniority,
    )


def window_of(deployments: list[Deployment], prices: PriceList) -> tuple[int, int]:
    """How many tokens a prompt and a reply may have on every one of them. A prompt gets at least half."""
    prompts, replies = [], []
    for each in deployments:
        listed = _listing(each, prices).get("max_input_tokens")
        context = int(each.context_tokens or listed or DEFAULT_CONTEXT_TOKENS)
        reply = min(_output_tokens(each, prices), context - context // 2)
        prompts.append(context - reply)
        replies.append(reply)
    return min(prompts), min(replies)


def _output_tokens(deployment: Deployment, prices: PriceList) -> int:
    listed = _listing(deployment, prices).get("max_output_tokens") or _DEFAULT_OUTPUT_TOKENS
    return deployment.max_output_tokens or min(_DEFAULT_OUTPUT_TOKENS, int(listed))


def _pricing(deployment: Deployment, prices: PriceList, host: str) -> Pricing:
    name = listed_name(deployment, prices)
    if deployment.price:
        return _declared(deployment.price, prices.pricing(name))
    # OpenAI's hosts that keep data in one region, such as eu.api.openai.com, cost more.
    region = host.removesuffix(".api.openai.com")
    uplift = prices.listing(name).get(f"regional_processing_uplift_multiplier_{region}")
    if cloud_of(deployment.model) == "vertex_ai" and deployment.region != "global":
        uplift = prices.listing(name).get("regional_endpoint_uplift_multiplier")
    pricing = _listed(deployment, name, prices)
    return pricing.times(uplift) if uplift else pricing


def _declared(price: Price, listed: Pricing | None) -> Pricing:
    def nano(usd: float | None) -> int | None:
        return None if usd is None else to_nano(usd)

    input_price = to_nano(price.input_per_mtok)
    hour_write = nano(price.cache_write_1h_per_mtok)
    if hour_write is None and not input_price and not price.cache_write_per_mtok:
        hour_write = 0
    if hour_write is None and listed and listed.rates[0].cache_write_1h and listed.rates[0].input:
        hour_write = -(-input_price * listed.rates[0].cache_write_1h // listed.rates[0].input)
    rate = Rate(
        input=input_price,
        output=to_nano(price.output_per_mtok),
        cache_read=nano(price.cache_read_per_mtok),
        cache_write=nano(price.cache_write_per_mtok),
        cache_write_1h=hour_write,
    )
    return Pricing(rates=(rate,), factors=listed.factors if listed else {}, search=listed.search if listed else None)


def _listed(deployment: Deployment, model: str, prices: PriceList) -> Pricing:
    if pricing := prices.pricing(model):
        return pricing
    remedy = SET_PRICE
    if prices.listing(model):
        message = f"LiteLLM's list does not price '{model}' by tokens alone, so no budget could hold it"
        raise StalledError("NoPrice", f"{message}; {remedy}")
    provider = deployment.model.partition("/")[0]
    siblings = (
        f"{provider}/{name.removeprefix(f'{provider}/')}"
        for name, entry in prices.entries.items()
        if re.fullmatch(rf"{re.escape(provider)}(_converse|-.*)?", entry.get("litellm_provider", ""))
    )
    similar = nearest(model, siblings) if deployment.base_model or not deployment.api_base else None
    if cloud_of(model) and not deployment.base_model:
        remedy = f"set baseModel to the listed model behind that name, or {remedy}"
    raise StalledError(
        "NoPrice",
        f"'{model}' is not in LiteLLM's price list, so no budget could hold it; "
        + (f"did you mean '{similar}'? Otherwise " if similar else "")
        + remedy,
    )
