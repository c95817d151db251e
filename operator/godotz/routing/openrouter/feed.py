"""Keeps the entries that routes use fresh. The last good ones are in the object store."""

import asyncio
import logging
import random
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic import Field

from godotz.api.securitygate import OpenRouter
from godotz.api.values import Json, seconds, short_hash
from godotz.clients.object_store import Store
from godotz.common.versioned import Versioned
from godotz.errors import GodotzError, StalledError, UnavailableError, nearest
from godotz.routing.openrouter.client import Models, fetch_endpoints, fetch_models
from godotz.routing.openrouter.entry import Entry
from godotz.routing.openrouter.listing import Unpriced, listing_of
from godotz.routing.openrouter.names import PREFIX, id_of

log = logging.getLogger(__name__)

PATH = "prices/openrouter.json"
_JITTER = 0.1
_RETRY = timedelta(minutes=1)
# Routes that are applied together share one download of the list, or one failure.
_LIST_KEPT = timedelta(seconds=30)
# So that no date overflows.
_LONGEST_INTERVAL_SECONDS = 10 * 365 * 86400
_UNUSED_KEPT = timedelta(days=30)


class Fetched(Versioned):
    source: str = ""
    """A hash, since the address may hold a password."""
    entries: dict[str, Entry] = Field(default_factory=dict)
    """By OpenRouter's id."""


class _Download(NamedTuple):
    at: datetime
    outcome: Models | UnavailableError


class OpenRouterFeed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fetched: Fetched | None = None
        self._downloads: dict[str, _Download] = {}
        self._lock = asyncio.Lock()

    async def entries(self, settings: OpenRouter | None = None) -> dict[str, Entry]:
        """Fetches nothing. With `settings`, none that came from another source."""
        if self._fetched is None:
            stored = await self._stored()
            self._fetched = self._fetched or stored  # a refresh may have been faster
        is_foreign = settings is not None and self._fetched.source != _hash(settings)
        return {} if is_foreign else self._fetched.entries

    async def due_at(self, settings: OpenRouter, ids: Collection[str]) -> datetime:
        """When the first of them is to be fetched."""
        entries = await self.entries(settings)
        if not all(id_ in entries for id_ in ids):
            return datetime.min.replace(tzinfo=UTC)
        interval = _interval(settings)
        return min(
            each.checked_at + (min(interval, _RETRY) if each.was_unreachable else interval) * each.jitter
            for each in (entries[id_] for id_ in ids)
        )

    async def refresh(self, settings: OpenRouter, ids: Collection[str]) -> None:
        """Fetches those that are due. A failure is noted in the entry."""
        for id_ in ids:
            async with self._lock:
                if await self.due_at(settings, [id_]) > datetime.now(UTC):
                    continue
                entries = await self.entries(settings)
                entry = await self._fetch(settings, id_, entries.get(id_))
                oldest = entry.checked_at - _UNUSED_KEPT - 2 * _interval(settings)
                kept = {name: each for name, each in entries.items() if each.checked_at > oldest}
                self._fetched = Fetched(source=_hash(settings), entries=kept | {id_: entry})
                try:
                    await self._store.put(PATH, self._fetched.dump().encode())
                except GodotzError as error:  # the next fetch stores it, and a route must not wait for that
                    log.warning("%s is not stored: %s", PATH, error.message)

    async def _stored(self) -> Fetched:
        content = await self._store.get(PATH)
        try:
            return Fetched.load(content) if content else Fetched()
        except StalledError as error:
            log.warning("%s is fetched anew: %s", PATH, error.message)
            return Fetched()

    async def _fetch(self, settings: OpenRouter, id_: str, last: Entry | None) -> Entry:
        try:
            entry = await self._look_up(settings, id_)
        except Unpriced as fault:
            entry = Entry(refusal=str(fault))
        except _Gone as gone:
            # Without its price, the whole route would be out of service, and its fallbacks with it.
            stale = {"failure": f"{PREFIX}{id_} {gone}.", "was_unreachable": False}
            entry = last.model_copy(update=stale) if last and last.listing else Entry(refusal=str(gone))
        except UnavailableError as error:
            entry = (last or Entry()).model_copy(update={"failure": error.message, "was_unreachable": True})
        jitter = random.uniform(1 - _JITTER, 1 + _JITTER)
        return entry.model_copy(update={"checked_at": datetime.now(UTC), "jitter": jitter})

    async def _look_up(self, settings: OpenRouter, id_: str) -> Entry:
        models = await self._models(settings)
        row = _row_of(id_, models)
        # An alias such as ~anthropic/claude-sonnet-latest has no providers of its own.
        if isinstance(target := row.get("alias_target"), dict):
            row = _row_of(str(target.get("slug")), models)
        endpoints = await fetch_endpoints(settings.source, _checked_id(row["id"]))
        listing = listing_of(row, endpoints)
        if not endpoints:
            raise _Gone("has no provider with a price in OpenRouter's catalogue")
        return Entry(listing=listing, listed_at=datetime.now(UTC))

    async def _models(self, settings: OpenRouter) -> Models:
        last = self._downloads.get(settings.source)
        if last is None or last.at + min(_LIST_KEPT, _interval(settings) / 2) <= datetime.now(UTC):
            outcome: Models | UnavailableError
            try:
                outcome = await fetch_models(settings.source)
            except UnavailableError as error:
                outcome = error
            last = _Download(datetime.now(UTC), outcome)
            self._downloads = {settings.source: last}
        if isinstance(last.outcome, UnavailableError):
            raise last.outcome
        return last.outcome


class _Gone(Exception):
    """Its text goes on from the model's name."""


def _row_of(id_: str, models: Models) -> Json:
    if id_ in models.rows:
        return models.rows[id_]
    # A model's variants share its permanent name.
    for name, row in models.rows.items():
        if row.get("canonical_slug") == id_ and ":" not in name:
            return row
    if not models.is_whole:
        raise UnavailableError("PricesUnavailable", "OpenRouter's list of models was cut short.")
    similar = nearest(id_, models.rows)
    raise _Gone("is not in OpenRouter's catalogue" + (f" (did you mean '{PREFIX}{similar}'?)" if similar else ""))


def _checked_id(id_: str) -> str:
    """It becomes part of an address."""
    try:
        return id_of(PREFIX + id_)
    except StalledError:
        raise Unpriced("stands for something other than a model in OpenRouter's catalogue") from None


def _interval(settings: OpenRouter) -> timedelta:
    return timedelta(seconds=min(max(seconds(settings.interval), 1), _LONGEST_INTERVAL_SECONDS))


def _hash(settings: OpenRouter) -> str:
    return short_hash(settings.source, 32)
