"""What the operator has learnt about one model, and what that means for a deployment."""

from collections.abc import Mapping
from datetime import UTC, datetime

from godotz.common.versioned import FrozenModel
from godotz.errors import StalledError
from godotz.routing.openrouter.listing import Listing
from godotz.routing.openrouter.names import id_of, no_price


class Entry(FrozenModel):
    listing: Listing | None = None
    listed_at: datetime | None = None
    refusal: str = ""
    """Why it has no price. It goes on from the model's name."""
    failure: str = ""
    """Why the last fetch has left it as it was."""
    was_unreachable: bool = False
    """Then the next fetch does not wait for the whole interval."""
    checked_at: datetime = datetime.min.replace(tzinfo=UTC)
    jitter: float = 1
    """Multiplies the time until the next fetch. It is stored, so that a restart does not bring a fetch forward."""


class PricePending(StalledError):
    """Nothing is wrong with the deployment, but only an operator that has fetched its entry knows its price."""


def listing_in(entries: Mapping[str, Entry], name: str) -> Listing:
    entry = entries.get(id_of(name), Entry())
    if entry.listing:
        return entry.listing
    if entry.refusal:
        raise no_price(name, entry.refusal)
    cause = entry.failure or "The operator is fetching OpenRouter's catalogue."
    raise PricePending("PricePending", f"'{name}' has no price yet. {cause}")
