"""Pays once for a call that is sent twice: under one `Idempotency-Key`, or by a run whose client had left.

The first request holds a claim and runs to its end even if its caller dies. A second one waits for the stored
reply. The claim is a lease, so a gateway that crashes mid-call lets another take over.
"""

import asyncio
import hashlib
import logging
import uuid
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from redis import RedisError

from godotz.common.versioned import Versioned
from godotz.ledger.callers import Bearer
from godotz.ledger.client import RedisClient
from godotz.ledger.hash_tag import PREFIX
from godotz.ledger.redis_layout import redis_key
from godotz.ledger.responses import GatewayError, Reply

log = logging.getLogger(__name__)

_LEASE_SECONDS = 10
_KEEP_SECONDS = 24 * 3600
_POLL_SECONDS = 0.1
_RENEW = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('EXPIRE', KEYS[1], ARGV[2]) end"
# Of each token, since the ledger's Redis evicts nothing.
_KEEP_BYTES = 16 * 2**20
# Stores a reply if there is one, and drops the oldest until the rest fit. The newest always stays.
_STORE = """
local keeps = ARGV[1] ~= '' and 1 or 0
if keeps == 1 then
  redis.call('SET', ARGV[1], ARGV[2], 'EX', ARGV[3])
  redis.call('RPUSH', KEYS[1], #ARGV[2] .. ' ' .. ARGV[1])
  redis.call('INCRBY', KEYS[2], #ARGV[2])
end
while redis.call('LLEN', KEYS[1]) > keeps and tonumber(redis.call('GET', KEYS[2]) or 0) > tonumber(ARGV[4]) do
  local size, name = string.match(redis.call('LPOP', KEYS[1]), '(%d+) (.+)')
  redis.call('DECRBY', KEYS[2], size)
  redis.call('UNLINK', name)
end
for i = 1, 2 do redis.call('EXPIRE', KEYS[i], ARGV[3]) end
"""
_EXTEND = """
for _, entry in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do
  redis.call('EXPIRE', string.match(entry, '%d+ (.+)'), ARGV[1])
end
for i = 1, 2 do redis.call('EXPIRE', KEYS[i], ARGV[1]) end
"""


class Claim(Versioned):
    request_hash: str
    owner: str
    reply: Reply | None = None


class Replay:
    """One request's hold on the name under which its reply is stored."""

    def __init__(self, replays: "Replays", token_hash: str, key: bytes, request_hash: str) -> None:
        self.name = redis_key("reply", token_hash, hashlib.sha256(key).hexdigest())
        self.claim = Claim(request_hash=request_hash, owner=uuid.uuid4().hex)
        self.stored: Reply | None = None
        """The reply to an earlier request, which makes a call needless."""
        self.is_wanted = False
        """Whether a retry may come for the reply."""
        self.is_kept = False
        self._replays = replays
        self._token_hash = token_hash

    async def store(self, reply: Reply) -> None:
        self.is_kept = True
        await self._replays.keep(self._token_hash, self.name, self.claim.model_copy(update={"reply": reply}))


class Replays:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._renew = redis.register_script(_RENEW)
        self._store = redis.register_script(_STORE)
        self._extend = redis.register_script(_EXTEND)

    @asynccontextmanager
    async def claimed(self, token_hash: str, key: str, request: bytes) -> AsyncIterator[Replay]:
        """Only a success is stored. After a failure the same key may try again."""
        replay = Replay(self, token_hash, key.encode(errors="surrogateescape"), hashlib.sha256(request).hexdigest())
        while not replay.stored and (other := await self._claim(replay)):
            if other.request_hash != replay.claim.request_hash:
                message = "This Idempotency-Key came with another body. Use a new one."
                raise GatewayError(422, "idempotency_key_reused", message)
            replay.stored = other.reply
            if not other.reply:
                await asyncio.sleep(_POLL_SECONDS)
        replay.is_wanted = not replay.stored
        async with self._holding(replay, self._keep_claim(replay)):
            yield replay

    @asynccontextmanager
    async def claimed_on_leaving(self, bearer: Bearer, request: bytes, left: asyncio.Event) -> AsyncIterator[Replay]:
        """For a client that sends no key. A reply is stored only if the client has left, and is given out once."""
        request_hash = hashlib.sha256(request).hexdigest()
        key = f"\0{bearer.agent}\0{request_hash}".encode(errors="surrogateescape")  # no header holds a NUL
        replay = Replay(self, bearer.token_hash, key, request_hash)
        while not replay.stored and (stored := await self._redis.get(replay.name)):
            reply = Claim.load(stored).reply
            if not reply:
                await asyncio.sleep(_POLL_SECONDS)
            elif left.is_set() or await self._redis.delete(replay.name):
                replay.stored = reply

        async def claim_later() -> None:
            await left.wait()
            replay.is_wanted = True
            with suppress(RedisError):
                await self._claim(replay)
            await self._keep_claim(replay)

        async with self._holding(replay, claim_later()):
            yield replay

    async def keep(self, token_hash: str, name: str, claim: Claim) -> None:
        try:
            await self._store(_index(token_hash), [name, claim.dump(), _KEEP_SECONDS, _KEEP_BYTES])
        except RedisError as error:
            log.error("Could not store a reply, so a retry would pay again: %s", error)

    async def extend(self, token_hash: str, lifetime: timedelta) -> None:
        """For a key whose retries may be long in coming."""
        await self._extend(_index(token_hash), [int(lifetime.total_seconds())])

    async def forget(self, token_hash: str) -> None:
        """Frees the replies of a key that will never retry."""
        await self._store(_index(token_hash), ["", "", 0, 0])

    async def _claim(self, replay: Replay) -> Claim | None:
        """Returns the claim that is in its way."""
        stored = await self._redis.pool.ask("SET", replay.name, replay.claim.dump(), "NX", "GET", "EX", _LEASE_SECONDS)
        return Claim.load(stored) if isinstance(stored, bytes) else None

    async def _keep_claim(self, replay: Replay) -> None:
        while True:
            await asyncio.sleep(_LEASE_SECONDS / 4)
            with suppress(RedisError):
                await self._renew([replay.name], [replay.claim.dump(), _LEASE_SECONDS])

    @asynccontextmanager
    async def _holding(self, replay: Replay, holder: Coroutine[None, None, None]) -> AsyncIterator[None]:
        holding = asyncio.create_task(holder)
        try:
            yield
        finally:
            holding.cancel()
            if replay.is_wanted and not replay.is_kept:
                with suppress(RedisError):  # the lease then runs out by itself
                    await self._renew([replay.name], [replay.claim.dump(), 0])


def _index(token_hash: str) -> list[str]:
    """With the prefix, since the script also touches replies that it does not declare."""
    return [redis_key("kept", token_hash), redis_key("kept-bytes", token_hash), PREFIX]
