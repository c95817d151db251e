"""LiteLLM's config.yaml to ModelRoutes and a VirtualKey. A key that stands in the file is never printed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from godotz.api.base import Budget
from godotz.api.findings import explain
from godotz.api.modelroute import Deployment, ModelRouteSpec, Price
from godotz.api.names import ALLOW_HOSTS, SYSTEM_NAMESPACE
from godotz.api.values import Json
from godotz.errors import StalledError, count
from godotz.files.documents import Unreadable, parse
from godotz.importers.imported import Imported
from godotz.importers.litellm_prices import Unpriced, lacks_price, table_of
from godotz.routing.cloud_credentials import grant_for
from godotz.routing.clouds import check_settings, cloud_of
from godotz.routing.deployments import host_of, provider_of, upstream_of
from godotz.routing.export import AZURE_IDENTITY, CLOUD_PARAMETERS, CREDENTIALS, INFO, PARAMETERS, PRICES
from godotz.routing.families import infer_family
from godotz.routing.openrouter.entry import PricePending
from godotz.routing.openrouter.names import PREFIX, catalog_name
from godotz.routing.price_list import bundled
from godotz.routing.prices import to_usd
from godotz.routing.providers import PUBLIC_HOSTS, is_openrouter_address

_SECRET = "providers"
_FROM_ENVIRONMENT = "os.environ/"
_PERIODS = {"1h": "1h", "1d": "1d", "24h": "1d", "7d": "1w", "1w": "1w", "30d": "1mo", "1mo": "1mo", "1y": "1y"}
_ADAPTIVE = ("latency-based-routing", "cost-based-routing")
# LiteLLM's ways to sign in to a cloud that the gateway does not have.
_OTHER_SIGN_INS = ("aws_profile_name", "aws_role_name", "aws_web_identity_token", "azure_ad_token", "azure_username")
# What the gate must grant does not depend on it.
_ANY_PRICE = Price(input_per_mtok=0, output_per_mtok=0)
_SELF_HOSTED = ("hosted_vllm", "litellm_proxy", "ollama", "ollama_chat")


def convert(text: str, upstream: str | None = None) -> Imported:
    documents = parse(text)
    for line, message in (fault for document in documents for fault in document.faults):
        raise Unreadable(line, message)
    node = next((document.root for document in documents if document.root.child("model_list")), None)
    config = node.data() if node else None
    if not (config and isinstance(config["model_list"], list)):
        raise Unreadable(node.line if node else 0, "expected LiteLLM's config.yaml, with a model_list")
    return _Conversion(config, upstream).run()


class _Entry(NamedTuple):
    alias: str
    model: str
    """As the config.yaml has it."""
    deployment: Deployment
    obstacle: StalledError | None
    """Why it cannot be served yet."""


class _Conversion:
    """Each setting is taken out of the config as it is carried over, and what is left at the end is named."""

    def __init__(self, config: Json, upstream: str | None) -> None:
        self._config = config
        self._upstream = upstream
        self._imported = Imported()
        self._literal_keys: dict[str, str] = {}
        self._credential_keys: dict[str, str] = {}
        self._has_azure_identity = self._section("litellm_settings").pop(AZURE_IDENTITY, False) is True
        self._hosts: dict[str, set[str]] = defaultdict(set)
        self._unpriced: list[Unpriced] = []
        self._without_upstream: dict[str, None] = {}
        self._from_catalog: list[str] = []

    def run(self) -> Imported:
        groups: dict[str, list[_Entry]] = defaultdict(list)
        for index, entry in enumerate(self._config.pop("model_list")):
            if found := self._read(index, entry):
                groups[found.alias].append(found)
        common = self._common_fields()
        fallbacks = self._fallbacks(list(groups))
        for alias, deployments in groups.items():
            self._add_route(alias, deployments, common | ({"fallbacks": fallbacks[alias]} if fallbacks[alias] else {}))
        self._add_key()
        self._imported.notes += [f"{path} is not carried over" for path in _paths(self._config)]
        self._add_closing_notes()
        return self._imported

    def _add_closing_notes(self) -> None:
        notes = self._imported.notes
        if self._from_catalog:
            notes.append(
                f"the operator will take prices from OpenRouter's catalogue for: {', '.join(self._from_catalog)}"
            )
        if self._without_upstream:
            notes.append(
                f"import again with --upstream URL, your LiteLLM's address, which is missing in "
                f"{count(len(self._without_upstream), 'route')}: {', '.join(self._without_upstream)}"
            )
        if self._hosts:
            literals = " ".join(f'--from-literal={key}="${key}"' for key in sorted(self._hosts))
            hosts = ",".join(sorted(set().union(*self._hosts.values())))
            kubectl = f"kubectl -n {SYSTEM_NAMESPACE}"
            notes.append(
                f"the routes need their keys: {kubectl} create secret generic {_SECRET} {literals} && "
                f"{kubectl} annotate secret {_SECRET} {ALLOW_HOSTS}={hosts}"
            )
        if self._unpriced:
            notes.append(table_of(self._unpriced))

    def _read(self, index: int, entry: Any) -> _Entry | None:
        notes = self._imported.notes
        if not (isinstance(entry, dict) and isinstance(parameters := entry.pop("litellm_params", None), dict)):
            notes.append(f"model_list[{index}] has no litellm_params, and is left out")
            return None
        alias = str(entry.pop("model_name", ""))
        info = entry.pop("model_info", None)
        where = f"model_list[{index}] ({alias})"
        info = info if isinstance(info, dict) else {}
        mode = info.pop("mode", None) or "chat"
        if mode not in ("chat", "responses", "embedding"):
            notes.append(f"{where} is left out: the gateway cannot meter {mode}")
            return None
        model = " ".join(str(_resolved(parameters.get("model"))).split())
        try:
            fields = self._fields(where, alias, parameters, info)
            deployment = Deployment.model_validate(fields)
            ModelRouteSpec(alias=alias, deployments=[deployment])
        except ValidationError as error:
            notes.append(f"{where} is left out: {explain(Deployment, error)[0]}")
            return None
        left = _paths({"litellm_params": parameters, "model_info": info, **entry})
        notes += [f"{where}: {path} is not carried over" for path in left]
        try:
            upstream_of(deployment)
        except PricePending:
            pass
        except StalledError as error:
            return _Entry(alias, model, deployment, error)
        return _Entry(alias, model, deployment, None)

    def _fields(self, where: str, alias: str, parameters: Json, info: Json) -> Json:
        fields = {
            ours: _resolved(parameters.pop(theirs)) for theirs, ours in PARAMETERS.items() if theirs in parameters
        }
        fields |= {
            ours: source.pop(theirs)
            for theirs, ours in INFO.items()
            for source in (info, parameters)
            if theirs in source
        }
        if "aws_bedrock_runtime_endpoint" in parameters:
            fields.setdefault("api_base", _resolved(parameters.pop("aws_bedrock_runtime_endpoint")))
        costs = {
            ours: source.pop(theirs)
            for theirs, ours in PRICES.items()
            for source in (info, parameters)
            if theirs in source
        }
        model = str(fields.get("model") or "")
        key = parameters.pop("api_key", None)
        if costs:
            listed = {
                ours: cost
                for theirs, ours in PRICES.items()
                if (cost := bundled().listing(model).get(theirs)) is not None
            }
            costs = listed | costs
            if costs.keys() >= {"input_per_mtok", "output_per_mtok"}:
                fields["price"] = {name: _per_million(cost) for name, cost in costs.items()}
            else:
                self._imported.notes.append(f"{where}: half a price is not carried over")
        address = str(fields.get("api_base", ""))
        plain = re.sub(r"(?<=//)[^/]*@|[?#].*", "", address)
        if plain != address:
            fields["api_base"] = plain
            self._imported.notes.append(f"{where}: the credentials or query in api_base are not carried over")
        provider = provider_of(model)
        if is_openrouter_address(plain) and model.startswith("openai/") and "price" not in fields:
            fields.setdefault("base_model", PREFIX + model.removeprefix("openai/"))
        if unset := [value for value in fields.values() if str(value).startswith(_FROM_ENVIRONMENT)]:
            obstacle = f"{' and '.join(value.removeprefix(_FROM_ENVIRONMENT) for value in unset)} not set here"
        elif cloud_of(model):
            try:
                return self._on_cloud(where, provider, fields, parameters, key)
            except StalledError as error:
                obstacle = error.message
        elif provider not in PUBLIC_HOSTS and not (fields.get("api_base") and provider in _SELF_HOSTED):
            obstacle = f"the gateway does not know the provider '{provider}'"
        else:
            is_keyless = key == "none" or (key is None and "api_base" in fields)
            return fields if is_keyless else fields | self._key_reference(where, provider, key)
        self._imported.notes.append(f"{where}: {obstacle}, so its calls go through your LiteLLM, at --upstream")
        return self._through_litellm(alias, model, fields)

    def _key_reference(self, where: str, provider: str, key: Any) -> Json:
        variable = f"{provider.upper()}_API_KEY"
        if str(key).startswith(_FROM_ENVIRONMENT):
            variable = key.removeprefix(_FROM_ENVIRONMENT)
        elif key is not None:
            variable = self._literal_keys.setdefault(str(key), f"API_KEY_{len(self._literal_keys) + 1}")
            self._imported.notes.append(f"{where}: its api_key is not printed; put it in the Secret as {variable}")
        return {"api_key_secret_ref": {"name": _SECRET, "key": variable}}

    def _on_cloud(self, where: str, cloud: str, fields: Json, parameters: Json, key: Any) -> Json:
        """Raises `StalledError`, and takes nothing out of `parameters`, if the gateway cannot call it itself."""
        has_key = key not in (None, "none") and cloud != "vertex_ai"
        if not has_key and (others := [name for name in _OTHER_SIGN_INS if name in parameters]):
            raise StalledError("UnsupportedProvider", f"the gateway cannot sign in with {others[0]}")
        values = {theirs: _resolved(parameters.get(theirs)) for theirs in CLOUD_PARAMETERS[cloud]}
        known = {name: str(value) for name, value in values.items() if value and _FROM_ENVIRONMENT not in str(value)}
        fields = fields | {CLOUD_PARAMETERS[cloud][theirs]: value for theirs, value in known.items()}
        with_identity = fields | {"cloud_identity": True}
        check_settings(Deployment.model_validate(with_identity))
        for theirs in known:
            del parameters[theirs]
        if has_key:
            return fields | self._key_reference(where, cloud, key)
        if credentials := {name: parameters.pop(name) for name in CREDENTIALS[cloud] if name in parameters}:
            return fields | self._credentials_reference(where, cloud, credentials)
        return with_identity if cloud != "azure" or (key is None and self._has_azure_identity) else fields

    def _credentials_reference(self, where: str, cloud: str, credentials: Json) -> Json:
        variable = f"CREDENTIALS_{len(self._credential_keys) + 1}"
        variable = self._credential_keys.setdefault(str(credentials), variable)
        parts = [f"its {theirs} as {ours}" for theirs, ours in CREDENTIALS[cloud].items() if ours]
        content = f"JSON with {', '.join(parts)}" if parts else "the JSON of its vertex_credentials"
        self._imported.notes.append(f"{where}: its credentials are not printed; {variable} in the Secret is {content}")
        return {"credentials_secret_ref": {"name": _SECRET, "key": variable}}

    def _through_litellm(self, alias: str, model: str, fields: Json) -> Json:
        kept = {name: value for name, value in fields.items() if not str(value).startswith(_FROM_ENVIRONMENT)}
        if "price" not in kept and model.startswith(PREFIX):
            kept.setdefault("base_model", model)
        elif "price" not in kept and (
            pricing := bundled().pricing(model) or bundled().pricing(model.partition("/")[2])
        ):
            dearest = max(pricing.rates, key=lambda rate: rate.above)
            kept["price"] = {"input_per_mtok": to_usd(dearest.input), "output_per_mtok": to_usd(dearest.output)}
        secret = {"name": _SECRET, "key": "LITELLM_API_KEY"}
        through = {"model": f"litellm_proxy/{alias}", "api_base": self._upstream, "api_key_secret_ref": secret}
        return kept | through | {"family": infer_family(model)}

    def _add_route(self, alias: str, entries: list[_Entry], fields: Json) -> None:
        usable = [entry.deployment for entry in entries if entry.obstacle is None]
        written = [deployment.as_written() for deployment in usable or [entry.deployment for entry in entries]]
        spec = {"alias": alias, "deployments": written, **fields} | ({} if usable else {"suspend": True})
        try:
            self._imported.add("ModelRoute", alias, ModelRouteSpec.parse(spec).as_written())
        except ValidationError as error:
            self._imported.notes.append(f"{alias} is left out: {explain(ModelRouteSpec, error)[0]}")
            return
        for index, entry in enumerate(entries):
            if entry.obstacle is None or entry.obstacle.reason == "NoPrice":  # then only the table's line is missing
                self._note_access(alias, entry.deployment)
            if entry.obstacle:
                self._note_obstacle(entry, entry.obstacle, None if usable else index)
        if any(map(catalog_name, usable)):
            self._from_catalog.append(alias)

    def _note_access(self, alias: str, deployment: Deployment) -> None:
        if secret := deployment.api_key_secret_ref or deployment.credentials_secret_ref:
            self._hosts[secret.key].add(host_of(deployment))
        if deployment.cloud_identity:
            grant = grant_for(upstream_of(deployment.model_copy(update={"price": _ANY_PRICE})))
            self._imported.notes.append(f"{alias} uses the gateway's identity; the gate's cloudIdentity needs {grant}")

    def _note_obstacle(self, entry: _Entry, obstacle: StalledError, index: int | None) -> None:
        """`index` is None for a deployment that is left out."""
        if lacks_price(entry.deployment):
            route = self._imported.manifests[-1]["metadata"]["name"]
            self._unpriced.append(Unpriced(route, entry.model, entry.deployment, index))
        if obstacle.reason == "UnknownHost" and entry.deployment.model.startswith("litellm_proxy/"):
            self._without_upstream[entry.alias] = None
        elif obstacle.reason != "NoPrice":
            outcome = "one deployment is left out" if index is None else "the route is suspended"
            self._imported.notes.append(f"{entry.alias}: {outcome}: {obstacle.message}")

    def _section(self, *path: str) -> Json:
        section: Any = self._config
        for name in path:
            section = section.get(name) if isinstance(section, dict) else None
        return section if isinstance(section, dict) else {}

    def _common_fields(self) -> Json:
        router = self._section("router_settings")
        settings = self._section("litellm_settings")
        fields = {}
        if router.get("routing_strategy") in (*_ADAPTIVE, "simple-shuffle"):
            fields["strategy"] = "Adaptive" if router.pop("routing_strategy") in _ADAPTIVE else "Spread"
        if settings.get("drop_params") is True:  # as the gateway always does
            del settings["drop_params"]
        cache = self._section("litellm_settings", "cache_params")
        if settings.pop("cache", False) is True:
            ttl = cache.pop("ttl") if isinstance(cache.get("ttl"), int | float) else 60
            fields["cacheTTL"] = f"{int(min(max(1, ttl), 999_999))}s"
        return fields

    def _fallbacks(self, aliases: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in ("litellm_settings", "router_settings"):
            section = self._section(name)
            for entry in section.pop("fallbacks") if isinstance(section.get("fallbacks"), list) else ():
                for alias, others in entry.items() if isinstance(entry, dict) else [(str(entry), None)]:
                    if alias in (*aliases, "*") and isinstance(others, list):
                        found[alias] = list(map(str, others))
                    else:
                        self._imported.notes.append(f"{name}.fallbacks of '{alias}' are not carried over")
            if isinstance(section.get("default_fallbacks"), list):
                found["*"] = list(map(str, section.pop("default_fallbacks")))
        return {alias: [each for each in found.get(alias, found.get("*", [])) if each != alias] for alias in aliases}

    def _add_key(self) -> None:
        settings = self._section("litellm_settings")
        period = _PERIODS.get(str(settings.get("budget_duration")))
        if settings.get("max_budget") and (period or "budget_duration" not in settings):
            try:
                budget = Budget.parse({"usd": settings["max_budget"], "period": period})
            except ValidationError:
                return
            self._imported.add("VirtualKey", "default", {"budget": budget.as_written()})
            del settings["max_budget"]
            settings.pop("budget_duration", None)


def _resolved(value: Any) -> Any:
    is_reference = isinstance(value, str) and value.startswith(_FROM_ENVIRONMENT)
    return os.environ.get(value.removeprefix(_FROM_ENVIRONMENT)) or value if is_reference else value


def _per_million(cost: Any) -> Any:
    try:
        return round(float(cost) * 10**6, 9)
    except (TypeError, ValueError):
        return cost  # for the model to refuse


def _paths(settings: Json) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _paths(value))
        else:
            yield str(name)
