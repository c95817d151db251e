"""What templates add to a folder: to a new one, or to one that `omc init` has filled before."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from godotz.api import ModelRoute, Repository, Resource
from godotz.api.modelroute import Deployment
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.errors import StalledError
from godotz.files import editor
from godotz.files.documents import Text, Unreadable
from godotz.files.kustomize import NAMES
from godotz.files.loader import load
from godotz.files.tree import Disk
from godotz.routing.families import family_of
from godotz.starter.providers import PROVIDERS, Provider, casting

Routes = dict[str, list[Deployment]]

_STARTER = ("routes.yaml", "key.yaml", "policies/gate.yaml")
_ROLES = ("orchestrator", "worker", "critic", "arbiter", "verifier")
# Of the worker's family, so that the critic may review all three.
_WORKERS = ("worker", "standard", "strong")


@dataclass(frozen=True)
class Folder:
    path: Path
    resources: list[Resource]

    @classmethod
    def at(cls, path: Path) -> Self:
        if not any((path / name).exists() for name in _STARTER):
            return cls(path, [])
        loaded = load(Disk(), [str(path)], build=False)
        folder = cls(path, [each.resource for each in loaded.manifests if each.resource])
        if missing := [role for role in _ROLES if role not in folder.routes]:
            message = f"{path} has a starter's files, but no valid ModelRoute named {', '.join(missing)}"
            lines = [f"{message}. Nothing was written; add that, or choose another folder.", *loaded.problems[:5]]
            raise StalledError("NotFound", "\n".join(map(str, lines)))
        return folder

    @property
    def routes(self) -> Routes:
        return {each.name: each.spec.deployments for each in self.resources if isinstance(each, ModelRoute)}

    @property
    def repositories(self) -> list[Repository]:
        return [each for each in self.resources if isinstance(each, Repository) and each.namespace == DEFAULT_NAMESPACE]

    @property
    def kustomization(self) -> Path | None:
        return next((self.path / name for name in NAMES if (self.path / name).is_file()), None)

    def check_providers(self, names: list[str]) -> None:
        in_use = {each.model.partition("/")[0] for deployments in self.routes.values() for each in deployments}
        if others := [name for name in names if name not in in_use]:
            message = f"--provider: the routes in {self.path} do not use {others[0]}, and they stay as they are"
            raise StalledError("InvalidSpec", f"{message}. Nothing was written; leave it out, or edit the routes.")

    def check_name_is_free(self, name: str) -> None:
        for each in self.resources:
            if each.ref.kind in ("Swarm", "Sandbox") and each.name == name:
                message = f"{self.path} already has {each.ref}. Nothing was written; rename or remove that first."
                raise StalledError("FileExists", message)

    def kustomization_with(self, resources: list[str]) -> bytes:
        assert self.kustomization
        try:
            file = Text.decode(self.kustomization.read_bytes())
            return file._replace(content=_with_resources(file.content, resources)).encode()
        except (Unreadable, StalledError) as error:
            message = f"{self.kustomization}: {error.message}. Nothing was written; mend it first."
            raise StalledError("InvalidManifest", message) from None


def _with_resources(kustomization: str, resources: list[str]) -> str:
    fields = editor.value_at(kustomization, (0,))
    if not (isinstance(fields, dict) and isinstance(listed := fields.get("resources") or [], list)):
        raise Unreadable(0, "it has no list of resources")
    if not listed:
        return editor.set_value(kustomization, (0, "resources"), resources)
    for index, resource in enumerate((each for each in resources if each not in listed), len(listed)):
        kustomization = editor.insert(kustomization, (0, "resources", index), resource, plain=True)
    return kustomization


def new_routes(providers: list[Provider]) -> Routes:
    labour = providers[-1]
    routes: Routes = {role: [deployment] for role, deployment in casting(providers).items()}
    return routes | {"standard": [labour.deployment(labour.middling)], "strong": [labour.deployment(labour.strong)]}


def missing_routes(routes: Routes) -> Routes:
    """From the worker's provider and Secret. If that is not one of the starter's, they get the worker's own models."""
    workers = routes["worker"]
    provider = PROVIDERS.get(workers[0].model.partition("/")[0])
    added = {"standard": workers, "strong": workers}
    if provider and not (workers[0].api_base or workers[0].price):
        key = {"api_key_secret_ref": workers[0].api_key_secret_ref}
        models = {"standard": provider.middling, "strong": provider.strong}
        added = {name: [provider.deployment(model).model_copy(update=key)] for name, model in models.items()}
    return {name: deployments for name, deployments in added.items() if name not in routes}


def has_one_family(routes: Mapping[str, list[Deployment]]) -> bool:
    critics = {family_of(each) for each in routes["critic"]}
    workers = {family_of(each) for name in _WORKERS for each in routes[name]}
    return bool(critics & workers) or None in critics | workers
