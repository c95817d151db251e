"""Routes, keys and quotas in Redis: the operator writes them, and every gateway reads them after each change."""

import os
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

from cachetools import TTLCache
from redis import RedisError

from godotz.common.versioned import Versioned
from godotz.ledger.backlog import Backlog
from godotz.ledger.callers import Bearer, Caller, Credential, Key, RunAllowance, hash_token
from godotz.ledger.client import RedisClient
from godotz.ledger.ledger import OPEN, LedgerClosed, Limit
from godotz.ledger.redis_layout import redis_key
from godotz.ledger.responses import GatewayError
from godotz.ledger.scripts import Script
from godotz.routing.catalog import Catalog
from godotz.routing.routes import Route, Throttle, Upstream, WithdrawnRoute

_ROUTES = redis_key("routes")
_ROUTES_REVISION = redis_key("routes-revision")
_WITHDRAWN_ROUTES = redis_key("withdrawn-routes")
_QUOTAS = redis_key("quotas")
_PAUSES = redis_key("pauses")
_HALTS = redis_key("halts")
_PROVIDER_TOOLS = redis_key("provider-tools")
# How the names of all keys begin that `look_up` in registry.lua reads.
_LOOKED_UP = (OPEN, _ROUTES_REVISION, _QUOTAS, _PAUSES, _PROVIDER_TOOLS, *map(redis_key, ("token:", "key:", "resting")))
_ANY_NAMESPACE = "*"
_OFFER_SECONDS = 60
# The names of removed tools come from clients, so few and short ones are kept.
_MOST_REMOVED_TOOLS = 16
_LONGEST_TOOL_NAME = 64
_REMOVED_TOOLS_SECONDS = 7 * 24 * 3600
_NOTE_AGAIN_SECONDS = 60


class Halt(Versioned):
    """Why a deployment is out of service. It is stored under the deployment's revision."""

    route: str
    message: str


class Lookup(NamedTuple):
    """All that a request needs from the registry."""

    caller: Caller
    catalog: Catalog[Route]
    resting: Mapping[str, float]
    """By upstream id, the seconds left."""
    halted: Mapping[str, str]
    """By upstream revision, the message."""
    provider_tools: frozenset[str]
    pause: str
    """The message of the pause that holds for the caller, if one does."""


class Registry:
    """Each write is skipped when Redis already holds the value, so that nothing is written at rest."""

    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._script = Script(redis, "registry.lua")
        self._backlog = Backlog()
        self._revision = b""
        self._halted: dict[str, str] = {}
        self._permitted = b""
        self._noted: TTLCache[tuple[str | bytes, ...], bool] = TTLCache(4096, _NOTE_AGAIN_SECONDS)
        self._catalog: Catalog[Route] = Catalog([])
        self._withdrawn: Catalog[WithdrawnRoute] = Catalog([])
        self._throttles: dict[str, Throttle] = {}

    async def put_route(self, name: str, route: Route | WithdrawnRoute | None) -> None:
        wanted: dict[str, bytes | None] = dict.fromkeys((_ROUTES, _WITHDRAWN_ROUTES))
        if route:
            wanted[_ROUTES if isinstance(route, Route) else _WITHDRAWN_ROUTES] = route.dump().encode()
        if [await self._redis.hget(table, name) for table in wanted] == list(wanted.values()):
            return
        async with self._redis.pipeline() as transaction:
            for table, stored in wanted.items():
                if stored:
                    transaction.hset(table, name, stored)
                else:
                    transaction.hdel(table, name)
            transaction.set(_ROUTES_REVISION, uuid.uuid4().hex)
            await transaction.execute()

    async def catalog(self) -> Catalog[Route]:
        if (await self._redis.get(_ROUTES_REVISION) or b"") != self._revision:
            await self._load_routes()
        return self._catalog

    async def _load_routes(self) -> None:
        lookups = self._redis.pipeline()
        lookups.get(_ROUTES_REVISION)
        lookups.hvals(_ROUTES)
        lookups.hgetall(_HALTS)
        lookups.hvals(_WITHDRAWN_ROUTES)
        revision, routes, halts, withdrawn = await lookups.execute()
        if (revision or b"") == self._revision:  # another request has loaded them meanwhile
            return
        self._catalog = Catalog(map(Route.load, routes))
        self._withdrawn = Catalog(map(WithdrawnRoute.load, withdrawn))
        self._halted = {name.decode(): Halt.load(halt).message for name, halt in halts.items()}
        self._revision = revision or b""
        self._throttles = {}
        for upstream in (upstream for route in self._catalog.routes for upstream in route.upstreams):
            self._throttles[upstream.id] = upstream.throttle & self._throttles.get(upstream.id, Throttle())

    def withdrawn(self, model: str) -> WithdrawnRoute | None:
        """The route that would answer to the name if it were served, as of the last look-up."""
        return self._withdrawn.resolve(model)

    def throttle_of(self, upstream: Upstream) -> Throttle:
        """The strictest that any route sets for it."""
        return self._throttles.get(upstream.id, upstream.throttle)

    async def clear(self) -> None:
        """Takes out all routes and keys, and closes the ledger. For a backup, which may hold ones that are gone."""
        names = [name for kind in ("key", "token") async for name in self._redis.names(redis_key(kind, "*"))]
        await self._redis.delete(OPEN, _ROUTES, _WITHDRAWN_ROUTES, _ROUTES_REVISION, _PROVIDER_TOOLS, *names)

    async def route_names(self) -> list[str]:
        return [os.fsdecode(name) for name in await self._redis.hkeys(_ROUTES)]

    async def key_ids(self) -> list[str]:
        prefix = redis_key("key", "")
        return [name.removeprefix(prefix) async for name in self._redis.names(redis_key("key", "*"))]

    async def offer(self, token: str, key_id: str) -> None:
        """Lets a new token work for long enough to reach its Secret and `put_key`."""
        await self._redis.set(_token(hash_token(token)), Credential(key_id=key_id).dump(), ex=_OFFER_SECONDS)

    async def put_key(self, key_id: str, key: Key | None, overlap_ends: datetime | None = None) -> None:
        """Until `overlap_ends`, the token that this one replaces goes on working."""
        stored = await self._redis.get(redis_key("key", key_id))
        old = Key.load(stored) if stored else None
        if old and key and overlap_ends and overlap_ends > datetime.now(UTC):
            earlier = old.earlier_hash if old.token_hash == key.token_hash else old.token_hash
            key = key.model_copy(update={"earlier_hash": earlier, "overlap_ends": overlap_ends})
        if old == key:
            return
        async with self._redis.pipeline() as transaction:
            kept = {key.token_hash, key.earlier_hash} if key else set()
            for token_hash in filter(None, {old.token_hash, old.earlier_hash} - kept if old else ()):
                transaction.delete(_token(token_hash))
            if key and key.earlier_hash and overlap_ends:
                transaction.pexpireat(_token(key.earlier_hash), overlap_ends)
            if key:
                transaction.set(redis_key("key", key_id), key.dump())
                transaction.set(_token(key.token_hash), Credential(key_id=key_id).dump())
            else:
                transaction.delete(redis_key("key", key_id), _removed_tools(key_id))
            await transaction.execute()

    async def put_quotas(self, quotas: dict[str, Limit], default: Limit | None) -> None:
        quotas = quotas | ({_ANY_NAMESPACE: default} if default else {})
        wanted = {namespace.encode(): limit.dump().encode() for namespace, limit in quotas.items()}
        await self._put_hash(_QUOTAS, wanted)

    async def put_pauses(self, messages: Mapping[str, str]) -> None:
        """By scope: `*`, a namespace or a run's id."""
        await self._put_hash(
            _PAUSES, {scope.encode(): text.encode(errors="replace") for scope, text in messages.items()}
        )

    async def _put_hash(self, name: str, wanted: dict[bytes, bytes]) -> None:
        if await self._redis.hgetall(name) == wanted:
            return
        async with self._redis.pipeline() as transaction:
            transaction.delete(name)
            for field, value in wanted.items():
                transaction.hset(name, field, value)
            await transaction.execute()

    async def put_provider_tools(self, names: Iterable[str]) -> None:
        wanted = " ".join(sorted(set(names))).encode()
        if (await self._redis.get(_PROVIDER_TOOLS) or b"") != wanted:
            await self._redis.set(_PROVIDER_TOOLS, wanted)

    async def admit_run(self, token: str, key_id: str, run: RunAllowance, until: datetime) -> None:
        """A token that is there already only has its life extended."""
        name = _token(hash_token(token))
        commands = self._redis.pipeline(transaction=False)
        commands.set(name, Credential(key_id=key_id, run=run).dump(), exat=until, nx=True)
        commands.expireat(name, until, gt=True)
        await commands.execute()

    async def revoke(self, token: str) -> None:
        await self._redis.delete(_token(hash_token(token)))

    async def look_up(self, bearer: Bearer) -> Lookup:
        """In one round trip at most, unless the routes have changed."""
        credential, key, quota, pause, revision, self._permitted, rests = await self._read(bearer)
        caller = _caller(bearer, credential, key, quota)
        provider_tools = _names(self._permitted)
        if revision != self._revision:
            await self._load_routes()
        resting = {id_.decode(): left / 1000 for id_, left in zip(rests[::2], rests[1::2], strict=True) if left > 0}
        return Lookup(caller, self._catalog, resting, self._halted, provider_tools, pause.decode())

    async def _read(self, bearer: Bearer) -> Any:
        cache = await self._redis.pool.cache(_LOOKED_UP)
        found = cache.get(bearer.token_hash) or await self._script.run("look_up", bearer.token_hash)
        if found is None:
            raise LedgerClosed
        if not found[-1]:  # rests run out by themselves
            cache[bearer.token_hash] = found
        return found

    async def rest(self, upstream_id: str, seconds: float) -> None:
        """Asks all gateways to spare a deployment for so long. It shortens no rest, and is lost if Redis is away."""
        with suppress(RedisError):
            await self._script.run("rest", upstream_id, max(round(seconds * 1000), 0))

    async def halt(self, route_name: str, revision: str, message: str) -> None:
        """Takes a deployment out of service on all gateways. If Redis is away, it returns and goes on trying."""
        record = Halt(route=route_name, message=message).dump()
        await self._backlog.write(partial(self._script.run, "halt", route_name, revision, record, uuid.uuid4().hex))

    async def keep_halts(self, route_name: str, revisions: Collection[str]) -> dict[str, str]:
        """The messages of the route's halts, by revision. Halts of any other revision of it are removed."""
        stored = {os.fsdecode(name): Halt.load(halt) for name, halt in (await self._redis.hgetall(_HALTS)).items()}
        halts = {revision: halt.message for revision, halt in stored.items() if halt.route == route_name}
        if stale := halts.keys() - set(revisions):
            async with self._redis.pipeline() as transaction:
                transaction.hdel(_HALTS, *stale)
                transaction.set(_ROUTES_REVISION, uuid.uuid4().hex)
                await transaction.execute()
        return {revision: message for revision, message in halts.items() if revision not in stale}

    async def note_removed_tools(self, key_id: str, names: Iterable[str]) -> None:
        """For the operator to warn of. A repeat costs no round trip, and a note is lost if Redis is away."""
        kept = [name[:_LONGEST_TOOL_NAME].encode(errors="replace") for name in sorted(names)[:_MOST_REMOVED_TOOLS]]
        note: tuple[str | bytes, ...] = (key_id, self._permitted, *kept)
        if not kept or note in self._noted:
            return
        with suppress(RedisError):
            limits = (_MOST_REMOVED_TOOLS, _REMOVED_TOOLS_SECONDS)
            await self._script.run("note_removed_tools", key_id, self._permitted, *limits, *kept)
            self._noted[note] = True

    async def removed_tools(self, key_id: str) -> list[str]:
        """Those taken out of the key's requests since the gate last changed what it permits."""
        lookups = self._redis.pipeline()
        lookups.get(_PROVIDER_TOOLS)
        lookups.hgetall(_removed_tools(key_id))
        permitted, notes = await lookups.execute()
        return sorted(name.decode() for name, then in notes.items() if then == (permitted or b""))


@lru_cache(maxsize=4096)
def _caller(bearer: Bearer, credential: bytes, key: bytes, quota: bytes) -> Caller:
    """Cached by the stored bytes, so a change takes effect at the next request."""
    found = Credential.load(credential) if credential else None
    run = found.run if found else None
    if found and run and not key:  # a run's token outlasts the key that it spends from
        causes = "was deleted or revoked, has lost its signature, or its namespace was deleted"
        message = f"VirtualKey '{found.key_id}' {causes}. See its status, or apply it again."
        raise GatewayError(401, "invalid_api_key", message)
    if not key:
        raise GatewayError(401, "invalid_api_key", "Unknown key. Send the token from a VirtualKey's Secret.")
    caller = Caller(bearer, Key.load(key), run, Limit.load(quota) if quota else None)
    if caller.key.suspended:
        raise GatewayError(403, "key_suspended", f"VirtualKey '{caller.key.id}' is suspended. Clear its spec.suspend.")
    return caller


@lru_cache(maxsize=4)
def _names(stored: bytes) -> frozenset[str]:
    return frozenset(stored.decode().split())


def _removed_tools(key_id: str) -> str:
    return redis_key("removed-tools", key_id)


def _token(token_hash: str) -> str:
    return redis_key("token", token_hash)
