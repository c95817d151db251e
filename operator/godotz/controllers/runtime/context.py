"""What a controller is, and what it has to work with."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Generic, Protocol, TypeVar

import aiohttp

from godotz.api import Resource
from godotz.api.base import Metadata, Ref
from godotz.audit.actors import Actor
from godotz.audit.recorder import Recorder
from godotz.clients.kube import Kube
from godotz.clients.object_store import Store
from godotz.controllers.runtime.checks import Checks
from godotz.controllers.runtime.objects import Objects
from godotz.controllers.runtime.pauses import PausePublisher
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.runtime.slow_work import SlowWork
from godotz.fleet.services import FleetServices
from godotz.forges.connections import Forges
from godotz.git.checkouts import Checkouts
from godotz.ledger.call_log import CallLog
from godotz.ledger.checkpoints import LedgerState
from godotz.ledger.idempotency import Replays
from godotz.ledger.ledger import Ledger
from godotz.ledger.registry import Registry
from godotz.routing.price_feed import PriceFeed
from godotz.swarm.client.schedules import Schedules
from godotz.swarm.client.temporal_client import TemporalClient
from godotz.tools.advisories import AdvisoryDatabase
from godotz.trust.seal import Seal

R = TypeVar("R", bound=Resource)


class Wake(Protocol):
    def __call__(self, ref: Ref, after: float = 0) -> None: ...


@dataclass(frozen=True)
class Backends:
    kube: Kube
    registry: Registry
    ledger: Ledger
    ledger_state: LedgerState
    prices: PriceFeed
    replays: Replays
    calls: CallLog
    audit: Recorder
    temporal: TemporalClient
    schedules: Schedules
    store: Store
    seal: Seal
    checkouts: Checkouts
    forges: Forges
    fleet: FleetServices
    advisories: AdvisoryDatabase
    http: aiohttp.ClientSession
    gateway_url: str
    outputs_url: str | None


@dataclass(frozen=True)
class Context(Backends):
    """For the length of one reconcile."""

    objects: Objects
    policy: Policy
    checks: Checks
    slow_work: SlowWork
    pauses: PausePublisher
    kept: dict[Ref, object]
    """What a controller keeps in memory for an object, until that is deleted."""
    recheck_in: Callable[[float], None]
    """Asks for another reconcile within so many seconds, for what no watch reports."""
    wake: Wake
    holding: Callable[[set[Ref]], AbstractContextManager[None]]
    """Those objects are not reconciled until the block ends, unless a person stops or deletes one."""
    actor: Actor = field(default_factory=Actor)
    """For whom it writes, while it applies a commit."""

    def recheck_at(self, moment: datetime) -> None:
        self.recheck_in(max((moment - datetime.now(UTC)).total_seconds(), 0) + 0.25)


@dataclass(frozen=True)
class Ready:
    """The outside system has confirmed. A reconcile that cannot say so raises a `GodotzError`."""

    reason: str
    message: str


@dataclass(frozen=True)
class Controller(Generic[R]):
    kind: type[R]
    reconcile: Callable[[R, Context], Awaitable[Ready]]
    """Gets the spec that is in force, and fills in the kind's own fields of its status."""
    withdraw: Callable[[Metadata, Context], Awaitable[None]] | None = None
    """Ends the object's effect outside the cluster, when no spec of it is in force."""
    finalize: Callable[[Metadata, Context], Awaitable[None]] | None = None
    """Removes its outside state before it is deleted. Having one gives the kind a finalizer."""
    orphan: Callable[[Metadata, Context], Awaitable[None]] | None = None
    """Removes what must not outlive it even when its deletion policy is Orphan."""
    has_outside_state: Callable[[R], bool] = lambda _: True
    labels: Callable[[R], dict[str, str]] = lambda _: {}
    """Those that each object must have. They are written together with the finalizer."""
    holds_up_others_seconds: float | None = None
    """A reconcile that takes longer goes on beside the kind's workers, so that its other objects get their turn."""
