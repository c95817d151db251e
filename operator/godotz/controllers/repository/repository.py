"""A Repository is confirmed by its forge, and turns what happens there into runs of the Swarms that name it."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from godotz.api import Repository, Swarm
from godotz.api.values import seconds
from godotz.controllers.repository import outcomes, status_comments
from godotz.controllers.repository.listener import Listener
from godotz.controllers.repository.poller import Poller
from godotz.controllers.repository.starting import start_waiting_on
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.shared.expiry import warn_of_token_expiry
from godotz.controllers.shared.repositories import Confirmed, Hook, forge_of
from godotz.errors import GodotzError, StalledError, UnavailableError, WaitingError, count
from godotz.forges.actors import Actors
from godotz.forges.model import IssueKey
from godotz.forges.rate_limit import RateLimited

_LONGEST_RETRY_SECONDS = 30


async def reconcile(repository: Repository, context: Context) -> Ready:
    swarms = context.policy.all_in_force(Swarm, f"{repository.namespace}/{repository.name}")
    listeners = [Listener(swarm, repository, context) for swarm in swarms if _uses(swarm, repository)]
    for listener in listeners:
        await outcomes.follow_runs(listener)
        await listener.save()
    poller = await _poller(repository, context)
    hook = context.objects.state(Hook, repository.ref)
    occasion = (hook and hook.at, [listener.id for listener in listeners])
    interval = max(seconds(repository.spec.interval), 1)
    is_due = occasion != poller.occasion or time.monotonic() >= poller.next_look
    try:
        if is_due:
            poller.occasion = occasion
            poller.next_look = time.monotonic() + interval
            poller.failure = None
        if not poller.failure:
            await _serve(repository, poller, listeners, is_due, context)
    except GodotzError as error:
        if error.reason in ("Conflict", "AlreadyExists"):
            poller.next_look = 0
            raise
        poller.fail(error, min(interval, _LONGEST_RETRY_SECONDS))
    finally:
        context.recheck_in(max(poller.next_look - time.monotonic(), 0.01))
    return _readiness(repository, poller, len(listeners))


def _uses(swarm: Swarm, repository: Repository) -> bool:
    """The cache finds Swarms by what was applied, which may not be what is signed."""
    return swarm.spec.repository_name == repository.name


async def _poller(repository: Repository, context: Context) -> Poller:
    forge = await forge_of(repository, context)
    kept = context.kept.get(repository.ref)
    version = (repository.metadata.uid, repository.metadata.generation)
    if isinstance(kept, Poller) and kept.forge is forge and kept.version == version:
        return kept
    poller = context.kept[repository.ref] = Poller(forge, version)
    return poller


async def _serve(
    repository: Repository, poller: Poller, listeners: list[Listener], is_due: bool, context: Context
) -> None:
    with poller.forge.api.expecting_its_format():
        credential = await poller.confirmed()
        repository.status.account = credential.account.name
        repository.status.default_branch = credential.default_branch
        warn_of_token_expiry(repository, credential.expires_at)
        confirmed = Confirmed(about=repository.ref, url=repository.spec.url, default_branch=credential.default_branch)
        if context.objects.state(Confirmed, repository.ref) != confirmed:
            await context.objects.put_state(confirmed)
        specs = [listener.swarm.spec for listener in listeners]
        actors = Actors(poller.forge, credential.account, repository.spec.shared_account, specs)
        try:
            if is_due and listeners:
                await poller.look(listeners, actors)
            await _for_each_issue(start_waiting_on, poller, listeners, actors)
            await _for_each_issue(partial(status_comments.update, with_cost=is_due), poller, listeners, actors)
        finally:
            for listener in listeners:
                await listener.save()


async def _for_each_issue(
    work: Callable[[IssueKey, Listener, Actors], Awaitable[None]],
    poller: Poller,
    listeners: list[Listener],
    actors: Actors,
) -> None:
    for listener in listeners:
        for key in [record.key for record in listener.record.issues.values() if not record.is_idle]:
            if key not in poller.troubles.now:
                async with poller.troubles.kept_to(key, [listener]):
                    await work(key, listener, actors)


def _readiness(repository: Repository, poller: Poller, swarms: int) -> Ready:
    failure = poller.failure
    if isinstance(failure, RateLimited) and poller.credential:
        return Ready(failure.reason, f"{failure.message} No event is lost.")
    if isinstance(failure, UnavailableError):  # the loop would ask the forge again and again
        raise WaitingError(failure.reason, failure.message)
    if failure and failure.reason == "NotFoundOnForge":
        remedy = "Check url, and that the credential has access to the repository."
        raise StalledError(failure.reason, f"{failure.message} {remedy}")
    if failure:
        raise failure.with_traceback(None)
    for key, trouble in poller.troubles.now.items():
        return Ready("PartlyServed", f"The work on {key} waits, and all else goes on. {trouble}")
    account = repository.status.account
    own = "" if repository.spec.shared_account else ", whose own acts trigger nothing"
    return Ready("Confirmed", f"It serves {count(swarms, 'Swarm')}, as the account {account}{own}.")


CONTROLLER = Controller(Repository, reconcile, holds_up_others_seconds=0.5)
