"""Takes back the branch of a promotion that has been rolled back, and its pull requests. Any step can be repeated."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from godotz.api import GitSource, Repository
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.repository import ForgeKind, known_forge
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.dependencies import credentials_of
from godotz.controllers.shared.repositories import forge_of
from godotz.errors import StalledError, UnavailableError, WaitingError
from godotz.evolution.overlay import Promotion
from godotz.evolution.write_back import has_branch, promotion_branch, remove_branch
from godotz.forges.address import ForgeAddress
from godotz.forges.forge import Forge
from godotz.forges.markdown import inert
from godotz.forges.model import IssueKey
from godotz.forges.rest import NotFound
from godotz.git.process import in_own_thread

_MARKER = "<!-- godotz: withdrawn -->"
_KINDS: tuple[ForgeKind, ...] = ("gitea", "gitlab", "github")
# A server that speaks git and never answers as a forge may be none.
_WAIT_FOR_FORGE = timedelta(days=1)


async def withdraw(source: GitSource, promotion: Promotion, context: Context) -> str:
    """Says what it has done. The branch goes last, since without it a repeat finds nothing left to do."""
    branch = promotion_branch(promotion.mutation, promotion.version)
    try:
        secret = await credentials_of(source, context)
        if not await in_own_thread(partial(has_branch, source.spec.url, secret, branch)):
            return ""
        closed = await _close_pull_requests(source, promotion, branch, context)
        return f"{closed} {await in_own_thread(partial(remove_branch, source.spec.url, secret, branch))}".strip()
    except StalledError as error:
        return f"The branch {branch} could not be withdrawn, so do not merge it: {error.message}"


async def _close_pull_requests(source: GitSource, promotion: Promotion, branch: str, context: Context) -> str:
    note = ""
    async for forge in _forges(source, promotion.mutation.namespace, context):
        try:
            numbers = await _open_from(forge, branch)
            if numbers is None:
                continue
            with forge.api.expecting_its_format():
                for number in numbers:
                    await _close(forge, number, promotion)
            return " ".join(f"Pull request {number} is closed." for number in numbers)
        except (StalledError, UnavailableError) as error:
            waited = datetime.now(UTC) - (promotion.rolled_back_at or promotion.at)
            if isinstance(error, UnavailableError) and waited < _WAIT_FOR_FORGE:
                raise
            note = f"Close any pull request of {branch} yourself: {error.message}"
    return note


async def _open_from(forge: Forge, branch: str) -> list[int] | None:
    """None if the server is no forge of that kind."""
    with suppress(NotFound, ValueError, LookupError, TypeError, AttributeError):
        return await forge.open_from(branch)
    return None


async def _close(forge: Forge, number: int, promotion: Promotion) -> None:
    assert promotion.rollback
    key = IssueKey(number, is_pull_request=True)
    if not any(each.text.startswith(_MARKER) for each in await forge.timeline(key)):
        why = inert(f"{promotion.mutation} has been rolled back. {promotion.rollback[1]}")
        await forge.add_comment(key, f"{_MARKER}\n{why}\n\nThis proposal is withdrawn. Merging it would change no run.")
    await forge.close_pull_request(number)


async def _forges(source: GitSource, namespace: str, context: Context) -> AsyncIterator[Forge]:
    """The ways to reach it. A source does not say which forge it is on, so each kind is tried at its own host."""
    url = source.spec.url
    for ref in context.objects.refs("Repository"):
        repository = context.policy.in_force(Repository, ref) if ref.namespace == namespace else None
        if repository and repository.spec.url.removesuffix(".git") == url.removesuffix(".git"):
            with suppress(StalledError, WaitingError):
                yield await forge_of(repository, context)
    if source.spec.secret_ref:
        secret = await context.objects.required_secret(SYSTEM_NAMESPACE, source.spec.secret_ref.name)
        for kind in [known] if (known := known_forge(url)) else _KINDS:
            with suppress(StalledError):  # such as a Secret that has only a key for SSH
                yield context.forges.connect(ForgeAddress.of(url, kind), secret)
