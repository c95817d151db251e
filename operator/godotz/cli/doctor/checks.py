"""The checks of `omc doctor` that run on a user's own machine."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

from godotz.api import KINDS
from godotz.api.base import Ref, Status
from godotz.api.names import API_VERSION
from godotz.cli.connection import adopt_embedded_stack
from godotz.cli.doctor import backends, machine
from godotz.cli.doctor.namespace import check_namespace, check_trust
from godotz.cli.doctor.pods import check_pods
from godotz.cli.doctor.process import check_process
from godotz.cli.doctor.report import Check, guarded
from godotz.cli.trust import trust_root
from godotz.clients.kube import Kube, KubeApiError
from godotz.common.settings import Setting
from godotz.controllers.services.restore_pause import RESTORE
from godotz.errors import GodotzError, StalledError, count
from godotz.local.home import Home
from godotz.pausing import actions as pausing
from godotz.swarm.client.temporal_client import TemporalClient
from godotz.teams.access import if_permitted

_MAX_OBJECTS_SHOWN = 10


def run_checks(process: str | None, urls: list[str], pod_seconds: int | None, namespace: str | None) -> list[Check]:
    """With `pod_seconds`, trial pods are started too."""
    programs = [machine.git(), machine.ssh_keygen()]
    try:
        is_embedded = adopt_embedded_stack()
    except StalledError as error:
        return [*programs, Check("stack", "failed", error.message)]
    if process:
        return asyncio.run(check_process(process, urls))
    return programs + asyncio.run(_services(is_embedded, urls, pod_seconds, namespace))


async def _services(is_embedded: bool, urls: list[str], pod_seconds: int | None, namespace: str | None) -> list[Check]:
    probes = {"cluster": _cluster(namespace)}
    # On another cluster a user's machine need not reach the backends, so only those that it names are asked.
    optional = {
        "ledger": (Setting.REDIS_URL, backends.ledger),
        "gateway": (Setting.GATEWAY_URL, backends.gateway),
        "temporal": (Setting.TEMPORAL_ADDRESS, _temporal),
        "store": (Setting.STORE_URL, backends.store),
    }
    probes |= {name: probe() for name, (setting, probe) in optional.items() if setting.is_set}
    if is_embedded:
        probes["operator"] = _operator()
    advice = f"The logs are in {Home.from_environment().directory('logs')}." if is_embedded else ""
    results = await asyncio.gather(*(guarded(name, probe, advice) for name, probe in probes.items()))
    checks = [check for found in results for check in found]
    if pod_seconds is None:
        is_team = any(check.name == "namespace" for check in checks)
        remedy = "An administrator can try" if is_team else "Try"
        return checks + [
            Check(name, "warning", f"Not checked, because {setting.value} is not set. {remedy}: omc doctor --pods")
            for name, (setting, _) in optional.items()
            if not setting.is_set
        ]
    if checks[0].verdict == "failed":  # there is no cluster to start them in
        return checks
    async with Kube.connect() as kube:
        return checks + await check_pods(kube, urls, pod_seconds)


async def _cluster(namespace: str | None) -> list[Check]:
    async with Kube.connect() as kube:
        checks = [Check("cluster", "ok", f"Kubernetes {(await kube.request('GET', '/version'))['gitVersion']}")]
        if missing := await _missing_kinds(kube):
            remedy = "Run `kubectl apply --server-side -f crds/`, or `omc up --kubeconfig FILE`."
            return [*checks, Check("crds", "failed", f"Missing: {', '.join(missing)}. {remedy}")]
        checks.append(Check("crds", "ok", count(len(KINDS), "kind")))
        if namespace or await if_permitted(kube.list("SecurityGate")) is None:
            return checks + await _of_namespace(kube, namespace or await kube.own_namespace())
        checks += [Check("pause", "warning", message) for message in await pausing.messages(kube)]
        return [*checks, *await _restore(kube), await _trust(kube), *await _objects(kube)]


async def _missing_kinds(kube: Kube) -> list[str]:
    """By discovery, which every user may read."""
    try:
        served = {each["kind"] for each in (await kube.request("GET", f"/apis/{API_VERSION}"))["resources"]}
    except KubeApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        served = set()
    return [name for name in KINDS if name not in served]


async def _of_namespace(kube: Kube, namespace: str) -> list[Check]:
    objects = await if_permitted(_objects(kube, namespace))
    if objects is None:
        return [Check("namespace", "warning", f"Not checked, because you may not read '{namespace}'. Give -n NAME.")]
    return [*await check_namespace(kube, namespace), *objects]


async def _restore(kube: Kube) -> list[Check]:
    with suppress(KubeApiError):  # a team may not read it
        if await kube.get(RESTORE):
            detail = "A restore has not finished, so nothing is reconciled. If it has stopped, run: omc restore FILE"
            return [Check("restore", "failed", detail)]
    return []


async def _trust(kube: Kube) -> Check:
    try:
        root = await trust_root.fetch(kube)
    except GodotzError as error:
        return Check("trust", "warning", error.message)
    return check_trust(root)


async def _objects(kube: Kube, namespace: str = "") -> list[Check]:
    kinds = [name for name, kind in KINDS.items() if kind.namespaced or not namespace]
    objects = [(Ref.of(raw), Status.parse(raw["status"])) for kind in kinds for raw in await kube.list(kind, namespace)]
    unready = [Check("objects", "warning", f"{ref}: {s.summary}") for ref, s in objects if not s.holds("Ready")]
    if len(unready) > _MAX_OBJECTS_SHOWN:
        listing = f"{','.join(KINDS[kind].plural() for kind in kinds)} -n {namespace}" if namespace else "godotz -A"
        more = f"And {len(unready) - _MAX_OBJECTS_SHOWN} more. Run: kubectl get {listing}"
        unready[_MAX_OBJECTS_SHOWN:] = [Check("objects", "warning", more)]
    return unready or [
        Check("objects", "ok", f"All {len(objects)} are ready." if objects else "None yet. Run: omc init DIR")
    ]


async def _operator() -> list[Check]:
    return await backends.readiness("operator", f"http://{Home.from_environment().load().address('operator')}")


async def _temporal() -> list[Check]:
    address = Setting.TEMPORAL_ADDRESS.require()
    workers = await (await TemporalClient.connect()).workers()
    checks = [Check("temporal", "ok", address)]
    if not workers:
        return [*checks, Check("workers", "failed", "No worker is polling. Start one with `omc worker`.")]
    checks.append(Check("workers", "ok", f"{count(len(workers), 'worker')} polling."))
    if means := sorted({worker.enforcement for worker in workers if worker.enforcement}):
        return [*checks, Check("sandbox", "ok", f"bubblewrap, with limits by {', '.join(means)}.")]
    return [*checks, Check("sandbox", "warning", f"Only model calls can run. {workers[0].obstacle}")]
