"""The commands that `omc init` prints, which take its files to a cluster."""

import shlex
from pathlib import Path

from godotz.api.names import ALLOW_HOSTS, SYSTEM_NAMESPACE
from godotz.starter.catalogue import Template
from godotz.starter.project import NewRepository, Project
from godotz.starter.providers import Provider

_KEY = "~/.ssh/id_ed25519"
_APPLIERS = {"flux": "Flux", "argocd": "Argo CD"}


def first_steps(
    directory: Path, branch: str, providers: list[Provider], gitops: str, project: Project | None = None
) -> list[str]:
    up = "omc up --detach" if providers else "omc up --detach --small-model"
    steps = [f"cd {shlex.quote(str(directory))}", f'{up} && eval "$(omc env)"']
    for provider in providers:
        kubectl = f"kubectl -n {SYSTEM_NAMESPACE}"
        variable = provider.variable
        steps.append(f'{kubectl} create secret generic {provider.name} --from-literal={variable}="${variable}"')
        steps.append(f"{kubectl} annotate secret {provider.name} {ALLOW_HOSTS}={provider.host}")
    steps += _forge_secret(project)
    steps.append(f'omc trust add "$USER" {_KEY}.pub')
    steps.append(f"omc sign policies --key {_KEY}")
    steps.append('git add . && git commit -m "Start with godotz"')
    if gitops in _APPLIERS:
        return [*steps, f"kubectl apply -k .   # or point {_APPLIERS[gitops]} at this folder"]
    return [*steps, "omc source add agents ." + ("" if branch == "main" else f" --branch {shlex.quote(branch)}")]


def further_steps(directory: Path, templates: list[Template], project: Project | None, *, kustomize: bool) -> list[str]:
    """For a folder that is already being applied."""
    names = [template.name for template in templates]
    steps = [f"cd {shlex.quote(str(directory))}", *_forge_secret(project)]
    steps.append(f"omc sign {' '.join(f'policies/{name}.yaml' for name in names)} --key {_KEY}")
    steps.append(f'git add . && git commit -m "Add {", ".join(names)}"   # and push, if the cluster follows a remote')
    if kustomize:
        steps.append("kubectl apply -k .   # unless something follows this folder")
    return [*steps, f"kubectl wait --for=create --timeout=2m swarm/{names[-1]}"]


def wait_for(templates: list[Template]) -> str:
    return f"kubectl wait --for=condition=Ready --timeout=2m {' '.join(f'swarm/{each.name}' for each in templates)}"


def start_of(template: Template, *, has_forge: bool) -> str:
    command = f"omc swarm run {template.name} {template.example}".strip()
    return f"{command}   # or {template.on_forge}" if has_forge and template.on_forge else command


def _forge_secret(project: Project | None) -> list[str]:
    if not isinstance(project, NewRepository):
        return []
    return [
        f'kubectl create secret generic {project.secret} --from-literal=token="$FORGE_TOKEN"',
        f"kubectl annotate secret {project.secret} {ALLOW_HOSTS}={project.host}",
    ]
