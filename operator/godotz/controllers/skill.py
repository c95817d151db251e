"""A Skill's files are fetched if they are in git, and its text goes through the gate's scan."""

from functools import partial
from typing import cast
from weakref import WeakValueDictionary

from godotz.api import Skill
from godotz.api.base import Metadata, Ref
from godotz.api.names import FINALIZER
from godotz.api.skill import SkillRepository
from godotz.api.values import seconds
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.runtime.slow_work import UnderWay
from godotz.controllers.shared.dependencies import released_for_git
from godotz.controllers.shared.skill_contents import Fetched, check_gate, last_fetched, of_files, store_folder
from godotz.controllers.shared.skills import is_config_map
from godotz.errors import GodotzError, StalledError, WaitingError, count
from godotz.files import skills
from godotz.files.documents import Unreadable
from godotz.files.skill_checks import Examined, check_pinned, examine
from godotz.git import credentials
from godotz.git.mirror import CommitTree
from godotz.git.shared_mirror import RETRY_SECONDS, SharedMirror

_SHORTEST_INTERVAL_SECONDS = 1
_REREAD_SECONDS = 60
# In `Context.kept`, where no object has this name.
_MIRRORS = Ref("Skill", "", "")


async def reconcile(skill: Skill, context: Context) -> Ready:
    _report(skill, None)
    check_pinned(skill.spec, context.policy.must_be_signed("Skill"))
    commit = None
    if skill.spec.git:
        record = await _from_git(skill, skill.spec.git, context)
        examined, commit = record.examined, record.commit
    else:
        if FINALIZER in skill.metadata.finalizers:  # only one that has been in git has one
            await forget(skill.metadata, context)
        _, examined = await of_files(skill, context)
    check_gate(skill, examined, context)
    _report(skill, examined, commit)
    if is_config_map(skill.name, skill.namespace, context):
        return Ready("Shadowed", f"An agent that names '{skill.name}' gets the ConfigMap of that name. Rename one.")
    origin = f" from {commit[:12]}" if commit else ""
    return Ready("Available", f"It has {count(examined.files, 'file')}{origin}.")


def _report(skill: Skill, examined: Examined | None, commit: str | None = None) -> None:
    skill.status.commit = commit
    skill.status.description = examined.granted.description if examined else None
    skill.status.digest = examined.digest if examined else None
    skill.status.files = examined.files if examined else None


async def _from_git(skill: Skill, git: SkillRepository, context: Context) -> Fetched:
    """The last commit that has passed stays in force while a later one cannot be had, or does not pass."""
    if credentials.host_of(git.url) is None and not context.policy.is_local:
        await forget(skill.metadata, context)
        raise StalledError(
            "Blocked", "git.url: a path would read the operator's own machine. Give an HTTPS or SSH URL."
        )
    stored = await context.store.paths(store_folder(skill.ref))
    last = last_fetched(skill, context)
    if last and _path_of(last) not in stored:
        last = None
    if last and git.is_pinned:
        return last
    try:
        record = await _newest(skill, git, last, context)
    except UnderWay:
        if last is None:
            raise
        return last
    except GodotzError as error:
        is_of_files = error.reason in ("InvalidSkill", "HiddenInstructions")
        context.recheck_in(min(_interval(git), _REREAD_SECONDS if is_of_files else RETRY_SECONDS))
        # So that a dead server is not asked in the loop's rhythm.
        kind = StalledError if isinstance(error, StalledError) else WaitingError
        if last is None:
            raise kind(error.reason, error.message) from None
        _report(skill, last.examined, last.commit)
        raise kind(error.reason, f"{error.message}\n{last.commit[:12]} stays in force.") from None
    await context.store.remove([path for path in stored if path != _path_of(record)])
    return record


def _interval(git: SkillRepository) -> float:
    return max(seconds(git.interval), _SHORTEST_INTERVAL_SECONDS)


async def _newest(skill: Skill, git: SkillRepository, last: Fetched | None, context: Context) -> Fetched:
    secret = {}
    if git.secret_ref and credentials.host_of(git.url):
        raw = await context.objects.required_secret(skill.namespace, git.secret_ref.name)
        secret = await released_for_git(git.url, raw, context)
    mirror = _mirror_of(skill, git, context)
    # A new Skill's folder may have been pushed a moment ago.
    max_age = _interval(git) if last else min(_interval(git), RETRY_SECONDS)
    key = (git.identity, secret, last and last.commit)
    work = partial(_fetch, skill.name, git, mirror, secret, max_age, last)
    found = await context.slow_work.outcome(skill.ref, key, work, UnderWay("Fetching", f"Fetching {git.url}."))
    record = await _keep(skill, git, *found, context) if found else last
    assert record
    if not git.is_pinned:
        context.recheck_in(max(_interval(git) - mirror.age, 0) + 0.05)
    return record


async def _fetch(
    name: str,
    git: SkillRepository,
    mirror: SharedMirror,
    secret: dict[str, bytes],
    max_age: float,
    last: Fetched | None,
) -> tuple[str, bytes, Examined] | None:
    """The commit and the archive. None if the ref has not moved."""
    commit = await mirror.commit(secret, max_age)
    if last and last.commit == commit:
        return None

    def read(tree: CommitTree) -> tuple[str, bytes, Examined]:
        try:
            folder, examined = examine(name, skills.read_folder(tree, skills.folder_named(git.path), skills.IN_GIT))
        except Unreadable as error:
            raise StalledError("InvalidSkill", f"git.path: {git.path} at {commit[:12]}: {error.message}") from None
        return commit, folder.archive, examined

    return await mirror.read(commit, read)


async def _keep(
    skill: Skill, git: SkillRepository, commit: str, archive: bytes, examined: Examined, context: Context
) -> Fetched:
    check_gate(skill, examined, context)
    record = Fetched(about=skill.ref, uid=skill.metadata.uid, source=git.identity, commit=commit, examined=examined)
    await context.store.put(_path_of(record), archive)
    await context.objects.put_state(record)
    return record


def _path_of(record: Fetched) -> str:
    return f"{store_folder(record.about)}/{record.examined.granted.archive}"


def _mirror_of(skill: Skill, git: SkillRepository, context: Context) -> SharedMirror:
    """Shared only by Skills that have the same rights. Each of them holds it, until it is deleted."""
    mirrors = cast(WeakValueDictionary[object, SharedMirror], context.kept.setdefault(_MIRRORS, WeakValueDictionary()))
    key = (skill.namespace, git.url, git.ref, git.secret_ref and git.secret_ref.name)
    mirror = context.kept[skill.ref] = mirrors[key] = mirrors.get(key) or SharedMirror(git.url, git.ref)
    return mirror


async def forget(metadata: Metadata, context: Context) -> None:
    ref = Ref("Skill", metadata.namespace, metadata.name)
    await context.objects.delete_state(Fetched, ref)
    await context.store.delete(store_folder(ref))


CONTROLLER = Controller(
    Skill,
    reconcile,
    finalize=forget,
    orphan=forget,
    has_outside_state=lambda skill: bool(skill.spec.git),
    holds_up_others_seconds=0.5,
)
