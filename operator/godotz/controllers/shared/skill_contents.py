"""What new runs get of a Skill. It follows from the spec or from the operator's record, and never from the status."""

import asyncio
import hashlib
from dataclasses import dataclass

from godotz.api import Skill
from godotz.api.base import Ref
from godotz.api.skill import SkillSpec
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.runtime.context import Context
from godotz.errors import StalledError, UnavailableError
from godotz.files.skill_checks import Examined, examine_files
from godotz.swarm.run.grant import GrantedSkill, TrustedSkill


class Fetched(StateRecord):
    """The last commit of a Skill's repository whose folder has passed. The files are in the object store."""

    name_prefix = "fetched"

    uid: str
    source: str
    commit: str
    examined: Examined


@dataclass(frozen=True)
class Content:
    """A skill's folder, which may be large, and so is read only as a run starts."""

    granted: GrantedSkill
    source: bytes | Ref
    """Its archive, or the Skill that has that in the object store."""
    trusted: TrustedSkill | None = None
    """None for a Swarm's own folder, and for a ConfigMap."""

    async def archive(self, context: Context) -> bytes:
        if not isinstance(self.source, Ref):
            return self.source
        archive = await context.store.get(f"{store_folder(self.source)}/{self.granted.archive}")
        if archive is None or hashlib.sha256(archive).hexdigest() != self.granted.archive:
            if archive is not None:
                await context.store.remove([f"{store_folder(self.source)}/{self.granted.archive}"])
            context.wake(self.source)
            raise UnavailableError("DependencyNotReady", f"skills: {self.source} is being fetched again.")
        return archive


@dataclass(frozen=True)
class _Kept:
    spec: SkillSpec
    content: Content
    examined: Examined


def store_folder(ref: Ref) -> str:
    return f"skills/{ref.namespace}/{ref.name}"


def last_fetched(skill: Skill, context: Context) -> Fetched | None:
    """None if the record is about another source, or about an earlier object of that name."""
    record = context.objects.state(Fetched, skill.ref)
    is_current = (
        record and skill.spec.git and (record.uid, record.source) == (skill.metadata.uid, skill.spec.git.identity)
    )
    return record if is_current else None


async def of_files(skill: Skill, context: Context) -> tuple[Content, Examined]:
    """Kept in memory, since each run of each Swarm asks."""
    kept = context.kept.get(skill.ref)
    if not (isinstance(kept, _Kept) and kept.spec == skill.spec):
        folder, examined = await asyncio.to_thread(examine_files, skill.name, skill.spec)
        content = Content(examined.granted, folder.archive, examined.trusted_as(skill.name))
        kept = context.kept[skill.ref] = _Kept(skill.spec, content, examined)
    return kept.content, kept.examined


def check_gate(skill: Skill, examined: Examined, context: Context) -> None:
    if examined.findings and (objection := examined.objection(skill.name, context.policy.gate())):
        raise StalledError("HiddenInstructions", objection)
