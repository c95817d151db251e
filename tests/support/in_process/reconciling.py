"""The operator's real loop and controllers in the test's process, for tests that go from state to state.

    operator.apply(route(), key(suspend=True), swarm())
    operator.expect("SwarmRun", "job-1", "Suspended", "Clear its spec.suspend")

Each change returns once no reconcile is due, so a test can also assert that nothing has happened. Redis, the object
store and the seal are real. The API server, Temporal and the gateway are stubs: what depends on their own behaviour,
such as validation, field managers, watches and garbage collection, is tested in tests/system.
"""

import asyncio
import base64
import json
import math
import uuid
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from godotz.api import KINDS
from godotz.api.base import Metadata, Ref
from godotz.api.swarmrun import run_id
from godotz.audit.recorder import Recorder
from godotz.clients.kube import Kube, KubeApiError
from godotz.clients.object_store import open_store
from godotz.controllers.main import CONTROLLERS
from godotz.controllers.runtime.context import Backends
from godotz.controllers.runtime.listing import WATCHED, Lister
from godotz.controllers.runtime.loop import Loop
from godotz.fleet.services import FleetServices
from godotz.forges.connections import Forges
from godotz.git.checkouts import Checkouts
from godotz.ledger.call_log import CallLog
from godotz.ledger.callers import Bearer
from godotz.ledger.checkpoints import LedgerState
from godotz.ledger.idempotency import Replays
from godotz.ledger.ledger import Ledger
from godotz.ledger.redis_layout import connect
from godotz.ledger.registry import Registry
from godotz.ledger.responses import GatewayError
from godotz.routing.price_feed import PriceFeed
from godotz.swarm.client.history_watch import History
from godotz.swarm.client.temporal_client import Execution, TemporalClient
from godotz.swarm.payloads import Progress
from godotz.swarm.run.run_files import RunFiles
from godotz.tools.advisories import AdvisoryDatabase
from godotz.trust.seal import Seal
from tests.support.cluster import CLUSTER_SCOPED, SYSTEM, condition, manifest
from tests.support.waiting import PATIENCE, eventually

NAMESPACE = "team"


def signed(resource, *signers):
    """To be signed as it is applied, since a table is written before there are keys. By alice, unless told."""
    return resource | {"signers": signers or ("alice",)}


class MemoryKube(Kube):
    def __init__(self):
        self.objects = {}
        self.writes = []
        """The Ref of each, also of one that changed nothing."""
        self.reads = []
        """The Ref of each object that was fetched by itself."""
        self.on_apply = lambda manifest, dry_run: None
        """Called before each server-side apply. It may raise what the API server would answer."""
        self.cache = None
        """Hears of each change just after its writer, as from a watch."""
        self.events_under_way = 0
        self._version = 0
        self._began = datetime.now(UTC) - timedelta(hours=1)

    async def get(self, ref):
        self.reads.append(ref)
        return _copy(self.objects.get(ref))

    async def user_name(self):
        return None

    async def pages(self, selection):
        assert not selection.labels, "Label selectors need the API server."
        yield [selection.typed(_copy(raw)) for ref, raw in self.objects.items() if selection.has(ref)], self._version

    async def create(self, manifest, manager=None):
        ref = Ref.of(manifest)
        if ref in self.objects:
            raise KubeApiError(409, "AlreadyExists", f"{ref} already exists")
        # No two objects are made in the same second, so it is never chance which is the older.
        created = self._began + timedelta(seconds=self._version)
        given = {"uid": str(uuid.uuid4()), "generation": 1, "creationTimestamp": f"{created:%Y-%m-%dT%H:%M:%SZ}"}
        status = {"status": {"observedGeneration": -1}} if ref.kind in KINDS else {}
        return self._store(_merged(manifest | status, {"metadata": given}))

    async def replace(self, manifest, manager=None):
        stored = self._stored(Ref.of(manifest))["metadata"]
        given = {field: stored[field] for field in ("uid", "generation", "creationTimestamp")}
        return self._store(_merged(manifest, {"metadata": given}))

    async def apply(self, manifest, dry_run=False):
        """As if no other field manager had touched the object."""
        self.on_apply(manifest, dry_run)
        await asyncio.sleep(0.001)  # reconciles go on meanwhile
        if dry_run:
            return manifest
        if stored := self.objects.get(Ref.of(manifest)):
            return self._store(stored | manifest | {"metadata": stored["metadata"] | manifest["metadata"]})
        return await self.create(manifest)

    async def merge(self, ref, patch, dry_run=False, manager=None):
        merged = _merged(self._stored(ref), patch)
        return merged if dry_run else self._store(merged)

    async def overwrite(self, ref, uid, fields):
        return self._store(self._stored(ref, uid) | fields)

    async def delete(self, ref, uid=None):
        if ref in self.objects:
            stored = self._stored(ref, uid)
            self._store(_merged(stored, {"metadata": {"deletionTimestamp": stored["metadata"]["creationTimestamp"]}}))

    def _stored(self, ref, uid=None):
        if ref not in self.objects:
            raise KubeApiError(404, "NotFound", f"{ref} not found")
        if uid not in (None, self.objects[ref]["metadata"]["uid"]):
            raise KubeApiError(409, "Conflict", f"{ref} has been recreated")
        return self.objects[ref]

    def _store(self, raw):
        raw = _copy(raw)
        ref = Ref.of(raw)
        metadata = raw["metadata"]
        self.writes.append(ref)
        if old := self.objects.get(ref):
            version = old["metadata"]["resourceVersion"]
            if metadata.setdefault("resourceVersion", version) != version:
                raise KubeApiError(409, "Conflict", f"{ref} has been modified")
            if raw == old:
                return raw
            if _declared(raw) != _declared(old):
                metadata["generation"] += 1
        self._version += 1
        metadata["resourceVersion"] = str(self._version)
        if "deletionTimestamp" in metadata and not metadata.get("finalizers"):
            del self.objects[ref]
            self._tell_cache(self.cache.observe_deletion, ref, self._version)
        else:
            self.objects[ref] = raw
            seen = next((selection.typed(raw) for selection in WATCHED if selection.has(ref)), raw)
            self._tell_cache(self.cache.observe, _copy(seen))
        return _copy(raw)

    def _tell_cache(self, observe, *arguments):
        def deliver():
            self.events_under_way -= 1
            observe(*arguments)

        self.events_under_way += 1
        asyncio.get_running_loop().call_soon(deliver)


def _declared(raw):
    return raw.get("spec"), raw["metadata"].get("deletionTimestamp")


def _copy(raw):
    return json.loads(json.dumps(raw))


def _merged(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


class StubTemporal(TemporalClient):
    """A workflow does nothing until the test changes or ends it."""

    def __init__(self):
        super().__init__(client=None)
        self.executions = {}
        self.paused = {}
        """What each workflow has last been told of its pauses."""
        self.inspections = []
        self.pollers = []
        self.quiet_seconds = 0
        """For how long each history has not grown."""
        self._on_change = {}

    async def workers(self):
        return self.pollers

    async def start(self, run_id, version):
        started = Execution("Running", "Running", "", Progress(), None, History(run_id, "first", 0))
        return self.executions.setdefault(run_id, started)

    async def describe(self, run_id):
        return self.executions.get(run_id)

    def watch(self, execution, on_change):
        self._on_change[execution.history.workflow_id] = on_change
        return self.quiet_seconds

    async def cancel(self, run_id):
        if run_id in self.executions and self.executions[run_id].phase == "Running":
            await self.close(run_id, "Cancelled", "Cancelled", "The workflow was cancelled on Temporal.")

    async def close(self, run_id, phase, reason, message):
        await self.change(run_id, phase=phase, reason=reason, message=message, closed_at=datetime.now(UTC))

    async def change(self, run_id, **fields):
        self.executions[run_id] = replace(self.executions[run_id], **fields)
        if on_change := self._on_change.pop(run_id, None):
            on_change()

    async def tell_paused(self, run_id, paused):
        self.paused[run_id] = paused

    async def inspect(self, job):
        self.inspections.append(job)


class Operator:
    """An object is named by its kind and name, and is in NAMESPACE unless its kind has none."""

    def __init__(self, people):
        self.people = people
        self.kube = MemoryKube()
        self.temporal = StubTemporal()
        self.gateway_answer = (200, {"hasCache": True})
        """To the question whether it can serve a route."""
        # With a factory, it leaves the thread's event loop to pytest-asyncio.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    @contextmanager
    def started(self, redis_url, directory):
        """On an empty cluster, with an open ledger, and alice in the trust root."""
        resources = AsyncExitStack()
        with self._runner:
            try:
                self.run(self._connect(resources, redis_url, directory))
                self.run(self._start())
                resources.push_async_callback(self._stop)
                self.trust(self.people["alice"].line)
                yield self
            finally:
                self.run(resources.aclose())

    @property
    def context(self):
        """As the jobs beside the loop have it."""
        return self._loop.context_of(None)

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def settle(self):
        """Runs the loop until no reconcile is due. One that has been asked for at a later time is not waited for."""
        self.run(self._settled())

    def until(self, probe, timeout=PATIENCE):
        """For what comes with time, or with a retry."""

        def settled_and_true():
            self.settle()
            return probe()

        return eventually(settled_and_true, timeout)

    def restart(self):
        """Forgets all that was in memory, and reconciles every object."""
        self.run(self._stop())
        self.backends.checkouts.keep_only(set())
        self.backends = replace(self.backends, fleet=FleetServices(self.backends.store))
        self.run(self._start())
        self.settle()

    def apply(self, *resources):
        """All at once. Each takes the place of what was declared for its object."""
        self.run(self._apply([self._with_signatures(resource) for resource in resources]))
        self.settle()

    def patch(self, kind, name, patch):
        self.run(self.kube.merge(_ref(kind, name), patch))
        self.settle()

    def delete(self, kind, name, namespace=NAMESPACE):
        self.run(self.kube.delete(_ref(kind, name, namespace)))
        self.settle()

    def trust(self, *lines, **settings):
        data = {"domain": "local", "allowed_signers": "".join(f"{line}\n" for line in lines)} | settings
        self.apply(manifest("ConfigMap", "godotz-trust", namespace=SYSTEM, data=data))

    def end(self, run, phase="Succeeded", reason=None, message="It has ended."):
        """Ends the run's workflow."""
        self.run(self.temporal.close(self.files(run).id, phase, reason or phase, message))
        self.settle()

    def advance(self, run, **fields):
        """Changes those fields of the run's `Execution`, as a step of its workflow would."""
        self.run(self.temporal.change(self.files(run).id, **fields))
        self.settle()

    def seconds_to_next_look(self, kind, name):
        """Until its next reconcile, if nothing happens."""
        timer = self._loop._queues[kind]._timers.get(_ref(kind, name))
        return timer.when() - self._runner.get_loop().time() if timer else math.inf

    def get(self, kind, name):
        return _copy(self.kube.objects.get(_ref(kind, name)))

    def names(self, kind):
        return sorted(ref.name for ref in self.kube.objects if ref.kind == kind)

    def expect(self, kind, name, reason, words="", type_="Ready"):
        """The object's status, which must describe its spec, and have a condition with that reason and those words."""
        resource = self.get(kind, name)
        assert resource, f"no {kind} {name}"
        assert resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
        found = condition(resource, type_)
        assert found.get("reason") == reason, found
        assert words in found["message"]
        return resource["status"]

    def holds(self, kind, name):
        """The types of the object's conditions that are true."""
        conditions = self.get(kind, name)["status"]["conditions"]
        return {each["type"] for each in conditions if each["status"] == "True"}

    def events(self, name):
        """The type and reason of each about the objects with that name."""
        events = (raw for ref, raw in self.kube.objects.items() if ref.kind == "Event")
        return [(event["type"], event["reason"]) for event in events if event["involvedObject"]["name"] == name]

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.get("Secret", name)["data"].items()}

    def served(self):
        """The routes that a gateway would find, by alias."""
        return self.run(self.backends.registry.catalog()).by_alias

    def caller(self, token):
        """Whom a gateway would take the token for, or the status with which it would refuse."""
        try:
            return self.run(self.backends.registry.look_up(Bearer.of(token))).caller
        except GatewayError as error:
            return error.status

    def files(self, run):
        metadata = Metadata.parse(self.get("SwarmRun", run)["metadata"])
        return RunFiles(self.backends.store, run_id(metadata))

    def grant(self, run):
        """What a worker would find for the run."""
        return self.run(self.files(run).grant(self.backends.seal))

    def _with_signatures(self, resource):
        resource = dict(resource)
        for name in resource.pop("signers", ()):
            resource = self.people[name].sign(resource)
        return resource

    async def _apply(self, resources):
        for resource in resources:
            if stored := self.kube.objects.get(Ref.of(resource)):
                metadata = stored["metadata"] | {"annotations": {}} | resource["metadata"]
                await self.kube.replace(stored | resource | {"metadata": metadata})
            else:
                await self.kube.create(resource)

    async def _settled(self):
        async with asyncio.timeout(PATIENCE):
            while True:
                await asyncio.sleep(0.001)
                if self._loop.is_idle and not self.kube.events_under_way:
                    return

    async def _start(self):
        self._loop = Loop(CONTROLLERS, self.backends)
        self.kube.cache = self._loop.cache
        await Lister(self._loop.cache, self.kube).prime()
        self._working = asyncio.create_task(self._loop.run())

    async def _stop(self):
        self._working.cancel()
        with suppress(asyncio.CancelledError):
            await self._working

    async def _answer_as_gateway(self, request):
        status, body = self.gateway_answer
        return web.json_response(body, status=status)

    async def _connect(self, resources, redis_url, directory):
        self.redis = await resources.enter_async_context(connect(redis_url))
        await self.redis.flushall()
        await LedgerState(self.redis).open(0, {})
        gateway = await resources.enter_async_context(RawTestServer(self._answer_as_gateway))
        store = open_store(directory.as_uri())
        self.backends = Backends(
            kube=self.kube,
            registry=Registry(self.redis),
            ledger=Ledger(self.redis),
            ledger_state=LedgerState(self.redis),
            prices=PriceFeed(store),
            replays=Replays(self.redis),
            calls=CallLog(self.redis),
            audit=Recorder(),
            temporal=self.temporal,
            store=store,
            seal=Seal(b"a secret of these tests, and of nothing else"),
            advisories=AdvisoryDatabase(),
            forges=await resources.enter_async_context(Forges()),
            http=await resources.enter_async_context(aiohttp.ClientSession()),
            gateway_url=f"http://127.0.0.1:{gateway.port}",
            outputs_url=None,
            checkouts=resources.enter_context(Checkouts()),
            # Schedules and rollouts are tested on the real things.
            schedules=None,
            fleet=FleetServices(store),
        )


def _ref(kind, name, namespace=NAMESPACE):
    return Ref(kind, "" if kind in CLUSTER_SCOPED else namespace, name)
