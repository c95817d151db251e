"""What a controller is, and what it has to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

import aiohttp

from godotz.api import Resource
from godotz.api.base import Metadata, Ref
from godotz.audit.recorder import Recorder
from godotz.controllers.objects import Objects
from godotz.controllers.policy import Policy
from godotz.fleet.services import FleetServices
from godotz.gateway.call_log import CallLog
from godotz.gateway.checkpoints import LedgerState
from godotz.gateway.idempotency import Replays
from godotz.gateway.ledger import Ledger
from godotz.gateway.price_feed import PriceFeed
from godotz.gateway.registry import Registry
from godotz.git.checkouts import Checkouts
from godotz.kube import Kube
from godotz.store import Store
from godotz.swarm.engine import Engine
from godotz.swarm.schedules import Schedules
from godotz.tools.advisories import AdvisoryDatabase
from godotz.trust.seal import Seal

R = TypeVar("R", bound=Resource)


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
    engine: Engine
    schedules: Schedules
    store: Store
    seal: Seal
    checkouts: Checkouts
    fleet: FleetServices
    advisories: AdvisoryDatabase
    http: aiohttp.ClientSession
    gateway_url: str
    outputs_url: str | None


@dataclass(frozen=True)
class World(Backends):
    """For the length of one reconcile."""

    objects: Objects
    policy: Policy
    recheck_in: Callable[[float], None]
    """Asks for another reconcile within so many seconds, for what no watch reports."""
    wake: Callable[[Ref], None]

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
    reconcile: Callable[[R, World], Awaitable[Ready]]
    """Gets the spec that is in force, and fills in the kind's own fields of its status."""
    withdraw: Callable[[Metadata, World], Awaitable[None]] | None = None
    """Ends the object's effect outside the cluster, when no spec of it is in force."""
    finalize: Callable[[Metadata, World], Awaitable[None]] | None = None
    """Removes its outside state before it is deleted. Having one gives the kind a finalizer."""
    has_outside_state: Callable[[R], bool] = lambda _: True
