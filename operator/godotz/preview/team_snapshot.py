"""The cluster as a team sees it: the objects of its own namespaces, and the operator's reports for the rest."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar, cast

from godotz.api import KINDS, GitSource, ModelRoute, Resource
from godotz.api.base import Ref
from godotz.api.gitsource import GitSourceSpec
from godotz.api.securitygate import SecurityGateSpec
from godotz.api.values import Json
from godotz.clients.kube import Kube, new_object
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.runtime.cache import Cache
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.shared.runs import Trigger
from godotz.errors import StalledError
from godotz.preview.change import Snapshot, observe
from godotz.teams.access import accepted_record, if_permitted, joined_trust_root, report_of
from godotz.teams.report import Report, SourceReport
from godotz.trust.root import TRUST_ROOT, TrustRoot

R = TypeVar("R", bound=Resource)
_KINDS = ("ConfigMap", *(name for name, kind in KINDS.items() if kind.namespaced))


class TeamSnapshot(Snapshot):
    def __init__(self, kube: Kube, namespaces: list[str]) -> None:
        super().__init__(Cache(lambda _: None), kube, None)
        self._wanted = namespaces
        self._readable: set[str] = set()
        self._reports: list[Report] = []
        self._gaps: list[str] = []

    @classmethod
    async def of(cls, kube: Kube, namespaces: Iterable[str]) -> Self:
        self = cls(kube, sorted(namespaces))
        for namespace in self._wanted:
            await self._read(namespace)
        if not self._readable:
            raise StalledError(
                "Forbidden",
                f"A plan needs to list ConfigMaps and godotz's kinds, which you may not do in "
                f"{', '.join(map(repr, self._wanted))}. Name your namespace, with -n or in metadata.namespace.",
            )
        self._add_trust_root()
        return self

    def sees(self, ref: Ref) -> bool:
        return ref.namespace in self._readable

    def policy(self) -> Policy:
        return _ReportedPolicy(self, self._reports)

    def sources(self) -> list[GitSource]:
        """Whether a shared source reaches the other namespaces of the files is not known, so it is taken to."""
        reported = ((report.namespace, each) for report in self._reports for each in report.policy.sources)
        return [_source(each, self._wanted if each.shared else [namespace]) for namespace, each in reported]

    def source_names(self) -> set[str]:
        return {source.name for source in self.sources()}

    def lacks_namespace(self, name: str) -> bool:
        """A role that is bound in it shows that it exists."""
        return False

    def unchecked(self, declared: Iterable[Ref]) -> Iterator[str]:
        yield from self._gaps
        promoted = {(report.namespace, each) for report in self._reports for each in report.policy.promoted}
        for ref in declared:
            if not self.sees(ref):
                yield f"{ref} is left out, since you may not read it in the cluster."
            elif (ref.namespace, f"{ref.kind}/{ref.name}") in promoted:
                yield f"{ref} has promoted Mutations, which you may not read. It may not start a run that is shown."

    async def _read(self, namespace: str) -> None:
        listed = await asyncio.gather(*(if_permitted(self._kube.list(kind, namespace)) for kind in _KINDS))
        if all(items is None for items in listed[1:]):
            return
        self._readable.add(namespace)
        for kind, items in zip(_KINDS, listed, strict=True):
            if items is None:
                self._gaps.append(f"You may not list {kind}s in '{namespace}', so each is shown as new.")
            for raw in items or ():
                observe(self._cache, raw)
        try:
            report = await report_of(self._kube, namespace)
        except StalledError as error:
            self._gaps.append(f"Routes, signatures, pruning and earlier runs are not known. {error.message}")
            return
        self._reports.append(report)
        for name, digest in report.policy.started_specs.items():
            self._add_record(Trigger(about=Ref("Swarm", namespace, name), spec_digest=digest, number=0))

    def _add_trust_root(self) -> None:
        data = joined_trust_root(self._reports)
        if data is None:
            return
        self._add_config_map(TRUST_ROOT, data)
        try:
            root = TrustRoot.parse(data)
        except StalledError:
            return  # each object that needs a signature says so
        for kind in _KINDS[1:]:
            for raw in self.peek_all(kind):
                if record := accepted_record(raw, root):
                    self._add_record(record)
                elif (serial := raw.get("status", {}).get("serial")) is not None:
                    self._gaps.append(f"{Ref.of(raw)} has serial {serial} in force, whose spec you may not read.")

    def _add_record(self, record: StateRecord) -> None:
        self._add_config_map(record.location(record.about), record.config_map_data())

    def _add_config_map(self, ref: Ref, data: Json) -> None:
        config_map = new_object(ref, data=data)
        config_map["metadata"]["resourceVersion"] = "1"
        self._cache.observe(config_map)


class _ReportedPolicy(Policy):
    def __init__(self, now: TeamSnapshot, reports: list[Report]) -> None:
        super().__init__(now)
        self._gate = reports[0].policy.gate if reports else SecurityGateSpec()
        self._routes = reports[0].routes_in_force if reports else []

    def gate(self) -> SecurityGateSpec:
        return self._gate

    def all_in_force(self, kind: type[R], group: str | None = None) -> list[R]:
        return cast(list[R], self._routes) if kind is ModelRoute else super().all_in_force(kind, group)


def _source(report: SourceReport, namespaces: list[str]) -> GitSource:
    """Its URL is not reported, and a plan does not use it."""
    spec = GitSourceSpec.model_construct(
        url="", path=report.path, prune=report.prune, namespaces=namespaces if report.confined else None
    )
    return GitSource.parse({"metadata": {"name": report.name}, "spec": spec})
