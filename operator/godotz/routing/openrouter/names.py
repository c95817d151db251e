"""Which entry of the catalogue a model string means, as far as the string alone tells."""

import re

from godotz.api.modelroute import Deployment
from godotz.errors import StalledError

PREFIX = "openrouter/"
SET_PRICE = "set price: {inputPerMTok: ..., outputPerMTok: ...}"

# These only reorder a model's providers. Any other variant, such as :free, is an entry of its own.
_ROUTING_VARIANTS = ("nitro", "floor", "exacto")
_ID = re.compile(r"~?[A-Za-z0-9][-\w.]*/[A-Za-z0-9][-\w.:+]*")


def catalog_name(deployment: Deployment) -> str | None:
    """The model string under which the catalogue prices it, unless it has its price from elsewhere."""
    name = deployment.base_model or deployment.model
    return name if name.startswith(PREFIX) and not deployment.price else None


def variants_of(name: str) -> list[str]:
    return name.split(":")[1:]


def id_of(name: str) -> str:
    """Raises `StalledError` for a name that no entry could bound."""
    model, *variants = name.removeprefix(PREFIX).split(":")
    if "@preset/" in name:
        raise no_price(name, "is a preset, which may choose any model", "name the model itself")
    if "online" in variants:
        raise no_price(name, "adds a web search to every call", "remove ':online'")
    if model.removeprefix(PREFIX) == "auto":
        raise no_price(name, "lets OpenRouter choose any model", "name one model")
    id_ = ":".join([model, *(each for each in variants if each not in _ROUTING_VARIANTS)])
    if not _ID.fullmatch(id_):
        raise no_price(name, "does not name a model of OpenRouter", "write openrouter/VENDOR/MODEL")
    return id_


def no_price(name: str, cause: str, remedy: str = "name another model") -> StalledError:
    return StalledError("NoPrice", f"'{name}' {cause}, so no budget could hold it; {remedy}, or {SET_PRICE}")
