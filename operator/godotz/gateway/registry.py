"""Routes, keys and quotas in Redis: the operator writes them, and every gateway reads them per request."""

import hashlib
import os
import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import Field
from redis.asyncio import Redis

from godotz.gateway.catalog import Catalog
from godotz.gateway.ledger import Account, Limit, Line
from godotz.gateway.redis_layout import redis_key
from godotz.gateway.routes import Route
from godotz.gateway.shares import Share
from godotz.stored import Data, Stored

_ROUTES = redis_key("routes")
_ROUTES_REVISION = redis_key("routes-revision")
_QUOTAS = redis_key("quotas")


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Bearer(NamedTuple):
    token_hash: str
    agent: str

    @classmethod
    def of(cls, token: str) -> Self:
        """A run's token may end in `.<agent>`, which only says whose spend it is."""
        token, _, agent = token.partition(".")
        return cls(hash_token(token), agent)


class Key(Stored):
    id: str
    """`<namespace>/<name>`, which is also what the spend belongs to."""
    token_hash: str
    limit: Limit
    models: list[str] | None
    suspended: bool

    @property
    def account(self) -> Account:
        return Account("key", self.id, self.limit)


class RunAllowance(Data):
    id: str
    nano_usd: int
    tokens: int
    models: list[str]
    agents: list[str] = Field(default_factory=list)
    parents: list[Share] = Field(default_factory=list)


class Credential(Stored):
    """What a token stands for: a key, or one run's share of a key."""

    key_id: str
    run: RunAllowance | None = None


@dataclass(frozen=True)
class Caller:
    bearer: Bearer
    key: Key
    run: RunAllowance | None
    quota: Limit | None

    @property
    def shares(self) -> list[Share]:
        """Of its run and of each run above that."""
        if not (run := self.run):
            return []
        agent = self.bearer.agent if self.bearer.agent in run.agents else ""
        return [Share(run=run.id, agent=agent, nano_usd=run.nano_usd, tokens=run.tokens), *run.parents]

    @property
    def lines(self) -> list[Line]:
        return [Line(Account("run", share.run).name, share.agent) for share in self.shares]

    @property
    def accounts(self) -> list[Account]:
        accounts = [self.key.account, Account("namespace", self.key.id.partition("/")[0], self.quota)]
        for share in self.shares:
            accounts.append(Account("run", share.run, Limit(ceiling=share.nano_usd)))
            accounts.append(Account("run-tokens", share.run, Limit(ceiling=share.tokens)))
        return accounts

    def may_use(self, alias: str) -> bool:
        return all(models is None or alias in models for models in (self.key.models, self.run and self.run.models))


class Registry:
    """Each write is skipped when Redis already holds the value, so that nothing is written at rest."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._revision: bytes | None = None
        self._catalog: Catalog[Route] = Catalog([])

    async def put_route(self, name: str, route: Route | None) -> None:
        wanted = route.dump().encode() if route else None
        if await self._redis.hget(_ROUTES, name) == wanted:
            return
        async with self._redis.pipeline() as transaction:
            if wanted:
                transaction.hset(_ROUTES, name, wanted)
            else:
                transaction.hdel(_ROUTES, name)
            transaction.set(_ROUTES_REVISION, uuid.uuid4().hex)
            await transaction.execute()

    async def catalog(self) -> Catalog[Route]:
        if await self._redis.get(_ROUTES_REVISION) != self._revision:
            lookups = self._redis.pipeline()
            lookups.get(_ROUTES_REVISION)
            lookups.hvals(_ROUTES)
            revision, routes = await lookups.execute()
            self._revision, self._catalog = revision, Catalog(map(Route.load, routes))
        return self._catalog

    async def route_names(self) -> list[str]:
        return [os.fsdecode(name) for name in await self._redis.hkeys(_ROUTES)]

    async def key_ids(self) -> list[str]:
        prefix = redis_key("key", "")
        return [name.decode().removeprefix(prefix) async for name in self._redis.scan_iter(f"{prefix}*", 1000)]

    async def put_key(self, key_id: str, key: Key | None) -> None:
        stored = await self._redis.get(redis_key("key", key_id))
        old = Key.load(stored) if stored else None
        if old == key:
            return
        async with self._redis.pipeline() as transaction:
            if old:
                transaction.delete(redis_key("key", key_id), redis_key("token", old.token_hash))
            if key:
                transaction.set(redis_key("key", key_id), key.dump())
                transaction.set(redis_key("token", key.token_hash), Credential(key_id=key_id).dump())
            await transaction.execute()

    async def put_quotas(self, quotas: dict[str, Limit]) -> None:
        wanted = {namespace.encode(): limit.dump().encode() for namespace, limit in quotas.items()}
        if await self._redis.hgetall(_QUOTAS) == wanted:
            return
        async with self._redis.pipeline() as transaction:
            transaction.delete(_QUOTAS)
            for namespace, limit in wanted.items():
                transaction.hset(_QUOTAS, namespace, limit)
            await transaction.execute()

    async def admit_run(self, token: str, key_id: str, run: RunAllowance, until: datetime) -> None:
        credential = Credential(key_id=key_id, run=run)
        await self._redis.set(redis_key("token", hash_token(token)), credential.dump(), exat=until)

    async def revoke(self, token: str) -> None:
        await self._redis.delete(redis_key("token", hash_token(token)))

    async def caller(self, bearer: Bearer) -> Caller | None:
        if not (stored := await self._redis.get(redis_key("token", bearer.token_hash))):
            return None
        credential = Credential.load(stored)
        lookups = self._redis.pipeline()
        lookups.get(redis_key("key", credential.key_id))
        lookups.hget(_QUOTAS, credential.key_id.partition("/")[0])
        key, quota = await lookups.execute()
        if not key:
            return None
        return Caller(bearer, Key.load(key), credential.run, Limit.load(quota) if quota else None)
