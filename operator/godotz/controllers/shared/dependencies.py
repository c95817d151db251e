"""What one object needs of another, and the words for not getting it."""

from typing import TypeVar

from godotz.api import GitSource, ModelRoute, Resource, Sandbox, reasons
from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.sandbox import SandboxSpec
from godotz.api.values import Json
from godotz.controllers.runtime.context import Context
from godotz.errors import DependencyQueued, GodotzError, StalledError, WaitingError, suggest
from godotz.forges.address import ForgeAddress
from godotz.forges.github_app import GitHubApp
from godotz.git import credentials
from godotz.sandbox.allowlist import Destination
from godotz.sandbox.permissions import Permissions
from godotz.teams.access import reason_of
from godotz.trust.hosts import release, secret_values

R = TypeVar("R", bound=Resource)


def require(kind: type[R], ref: Ref, field: str, context: Context) -> R:
    """An object that is in force and that its own backend has confirmed."""
    resource = in_force(kind, ref, field, context)
    applied = context.objects.get(kind, ref, "readiness")
    assert applied
    if not applied.is_current:
        raise DependencyQueued("DependencyNotReady", f"{field}: {ref} has not been reconciled yet.")
    # An edit that nobody signed stalls an object, while its last signed spec goes on serving.
    if (
        not applied.is_ready
        and (context.policy.declared(ref) or {}).get("spec") == (context.objects.raw(ref) or {})["spec"]
    ):
        raise WaitingError("DependencyNotReady", f"{field}: {ref} is not ready: {_cause(applied)}")
    return resource


def _cause(applied: Resource) -> str:
    """A route's own message may name an address or a Secret, which a team is not to see."""
    if not isinstance(applied, ModelRoute):
        return applied.status.summary
    reason = reason_of(applied.status)
    known = (reasons.COMMON | reasons.OF_KIND["ModelRoute"]).get(reason)
    meaning = f" {known.meaning}" if known else ""
    return f"{reason}.{meaning} An administrator can run: kubectl describe modelroute {applied.name}"


def in_force(kind: type[R], ref: Ref, field: str, context: Context) -> R:
    if resource := context.policy.in_force(kind, ref):
        return resource
    applied = context.objects.get(kind, ref, "readiness")
    if applied is None or applied.metadata.deletion_timestamp:
        siblings = [
            other.name for other in context.objects.refs(ref.kind) if other.namespace == ref.namespace and other != ref
        ]
        raise WaitingError(f"{ref.kind}NotFound", f"{field}: no {ref}; {suggest(ref.name, siblings, 'apply it.')}")
    raise _blocked(applied, field)


def _blocked(applied: Resource, field: str) -> GodotzError:
    if applied.is_current and (applied.status.holds("Stalled") or applied.spec.revoked):
        return StalledError("Blocked", f"{field}: {applied.ref} is not in force: {applied.status.summary}")
    return WaitingError("Blocked", f"{field}: {applied.ref} has not been verified yet.")


def sandbox_for(name: str, namespace: str, context: Context) -> SandboxSpec:
    ref = Ref("Sandbox", "", name)
    applied = context.objects.get(Sandbox, ref, "status")
    if applied is None:
        # Not the names of other teams' Sandboxes.
        specs = {other.name: (context.objects.raw(other) or {})["spec"] for other in context.objects.refs("Sandbox")}
        own = (other for other, spec in specs.items() if namespace in spec.get("namespaces", [namespace]))
        hint = suggest(name, own, "sign and apply it.")
        raise StalledError("Blocked", f"sandbox: no {ref}; {hint}")
    sandbox = context.policy.in_force(Sandbox, ref)
    if sandbox is None:
        raise _blocked(applied, "sandbox")
    if sandbox.spec.namespaces is not None and namespace not in sandbox.spec.namespaces:
        raise StalledError(
            "Blocked", f"sandbox: {ref} is not for the namespace '{namespace}'. Add it there and sign again."
        )
    return sandbox.spec


async def with_secrets(
    permissions: Permissions, namespace: str, context: Context, url: str | None = None
) -> Permissions:
    """A program could send a secret to any host that it can reach, so the Secret must allow each of them."""
    hosts = [Destination.of_url(url).host] if url else [Destination.parse(entry).host for entry in permissions.network]
    values = {}
    for key in permissions.secrets:
        secret = await context.objects.secret_with_key(namespace, key)
        for host in hosts:
            release(secret, host)
        try:
            values[key] = secret_values(secret)[key].decode().removesuffix("\n")
        except (KeyError, UnicodeDecodeError):
            raise StalledError(
                "InvalidSecret", f"secrets: {key} of {Ref.of(secret)} is not text. Set it again."
            ) from None
    return permissions.model_copy(update={"secrets": values})


async def credentials_of(source: GitSource, context: Context) -> dict[str, bytes]:
    if source.spec.secret_ref is None or credentials.host_of(source.spec.url) is None:
        return {}
    secret = await context.objects.required_secret(SYSTEM_NAMESPACE, source.spec.secret_ref.name)
    return await released_for_git(source.spec.url, secret, context)


async def released_for_git(
    url: str, secret: Json, context: Context, address: ForgeAddress | None = None
) -> dict[str, bytes]:
    """For a GitHub App, with a token that has time left."""
    values = release(secret, credentials.host_of(url) or "")
    if GitHubApp.is_in(values):
        values.pop("bearerToken", None)
        values |= await context.forges.app_credentials(address or ForgeAddress.of(url, "github"), secret)
    return values
