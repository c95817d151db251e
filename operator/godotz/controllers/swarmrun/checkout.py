"""Which repository and commit a run works on: that of `workspace.git`, a Repository's branch, or a pull request."""

from dataclasses import dataclass

from godotz.api import Repository
from godotz.api.base import Ref
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.api.workspace import Workspace, WorkspaceRepository
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.dependencies import in_force
from godotz.controllers.shared.repositories import Confirmed, address_of
from godotz.errors import StalledError, WaitingError
from godotz.forges.address import ForgeAddress
from godotz.swarm.run.grant import Grant, GrantedEvent, GrantedHead


@dataclass(frozen=True)
class Checkout:
    workspace: Workspace
    """With `git` in place of `repository`."""
    address: ForgeAddress | None
    """Of its forge, if that is known."""
    head: GrantedHead | None = None
    pull_request: int | None = None
    base: str | None = None
    """The branch that the run will open a pull request for."""
    base_commit: str | None = None
    """Where the base of `head` was, for an evaluation's case."""


def checkout_for(spec: SwarmSpec, event: GrantedEvent | None, namespace: str, context: Context) -> Checkout | None:
    workspace = spec.workspace
    delivery = spec.deliver
    if event and not spec.repository_name:
        raise _moved(event.url)
    if workspace is None:
        return None
    address = None
    if spec.repository and delivery and delivery.needs_forge:
        address = ForgeAddress.of(spec.repository.url, delivery.forge, delivery.api_url)
    if spec.repository_name:
        repository = _repository(spec.repository_name, event.url if event else None, namespace, context)
        ref = event.head.commit if event and event.head else workspace.ref or default_branch(repository, context)
        git = WorkspaceRepository(url=repository.spec.url, ref=ref, secret_ref=repository.spec.secret_ref)
        workspace = workspace.model_copy(update={"git": git, "repository": None, "ref": None})
        address = address_of(repository)
    if event and event.head:
        return Checkout(workspace, address, event.head, event.number)
    git_at_ref = workspace.git_at_ref
    base = (delivery.base or git_at_ref.ref) if git_at_ref and delivery and delivery.pull_request else None
    return Checkout(workspace, address, base=base)


@dataclass(frozen=True)
class Destination:
    url: str
    secret: Json | None
    address: ForgeAddress | None
    default_branch: str | None = None


async def destination_of(grant: Grant, namespace: str, context: Context) -> Destination:
    """A Repository that has been deleted, or has lost its signature, gets nothing."""
    assert grant.repository
    assert grant.deliver
    url = grant.repository.url
    if grant.repository_name:
        repository = _repository(grant.repository_name, url, namespace, context)
        secret = await context.objects.required_secret(namespace, repository.spec.secret_ref.name)
        return Destination(url, secret, address_of(repository), default_branch(repository, context))
    reference = grant.repository.secret_ref
    address = ForgeAddress.of(url, grant.deliver.forge, grant.deliver.api_url) if grant.deliver.needs_forge else None
    return Destination(
        url, await context.objects.required_secret(namespace, reference.name) if reference else None, address
    )


def default_branch(repository: Repository, context: Context) -> str:
    confirmed = context.objects.state(Confirmed, repository.ref)
    if not (confirmed and confirmed.url == repository.spec.url):
        raise WaitingError("DependencyNotReady", f"workspace.repository: the forge has not confirmed {repository.ref}.")
    return confirmed.default_branch


def _repository(name: str, url: str | None, namespace: str, context: Context) -> Repository:
    repository = in_force(Repository, Ref("Repository", namespace, name), "workspace.repository", context)
    if url and url != repository.spec.url:
        raise _moved(url)
    return repository


def _moved(url: str) -> StalledError:
    return StalledError("Blocked", f"workspace.repository: the run is for {url}, which its Swarm no longer uses.")
