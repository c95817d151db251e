"""Keeps the price list fresh from the address that the gate names. The last good list is in the object store."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from godotz.api.securitygate import Prices
from godotz.api.values import Json, seconds, short_hash
from godotz.clients.http import HttpClient, HttpError
from godotz.clients.object_store import Store
from godotz.common.versioned import Versioned
from godotz.errors import UnavailableError
from godotz.routing.openrouter.feed import OpenRouterFeed
from godotz.routing.price_list import PriceList, bundled


class Fetched(Versioned):
    at: datetime
    entries: Json


class PriceFeed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lists: dict[str, PriceList | None] = {}
        self.open_router = OpenRouterFeed(store)

    async def current(self, settings: Prices | None) -> PriceList:
        """With the entries of OpenRouter's catalogue that routes have needed. Fetches nothing."""
        return replace(await self.litellm(settings), open_router=await self.open_router.entries())

    async def litellm(self, settings: Prices | None) -> PriceList:
        """Without `settings`, it does not need the object store."""
        return (settings and await self._fetched(settings.source)) or bundled()

    async def refresh(self, settings: Prices) -> datetime:
        """Fetches the list if it is due. Returns when it next is."""
        interval = timedelta(seconds=max(seconds(settings.interval), 1))
        known = await self._fetched(settings.source)
        if known is None or known.as_of + interval <= datetime.now(UTC):
            fetched = Fetched(at=datetime.now(UTC), entries=await _download(settings.source))
            await self._store.put(_path(settings.source), fetched.dump().encode())
            known = self._lists[settings.source] = bundled().updated(fetched.entries, fetched.at)
        return known.as_of + interval

    async def _fetched(self, source: str) -> PriceList | None:
        if source not in self._lists:
            stored = await self._store.get(_path(source))
            if source not in self._lists:  # a refresh may have been faster
                fetched = Fetched.load(stored) if stored else None
                self._lists[source] = bundled().updated(fetched.entries, fetched.at) if fetched else None
        return self._lists[source]


def _path(source: str) -> str:
    return f"prices/{short_hash(source, 32)}.json"


async def _download(source: str) -> Json:
    try:
        async with HttpClient(timeout=20) as client:
            entries = (await client.get(source)).raise_for_status().json()
    except (HttpError, ValueError) as error:
        raise UnavailableError("PricesUnavailable", f"{source} gave no price list ({type(error).__name__}).") from None
    if not (isinstance(entries, dict) and any(isinstance(each, dict) and "mode" in each for each in entries.values())):
        raise UnavailableError("PricesUnavailable", f"{source} holds no price list in LiteLLM's format.")
    return entries
