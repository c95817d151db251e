"""Where the entries of an agent's `skills` become folders for it to read, or texts for its prompt."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from godotz.api import Skill
from godotz.api.agent import Agent
from godotz.api.base import Ref
from godotz.api.skill_folder import INSTRUCTIONS, MOST_SKILLS, contents_of, is_skill_path, is_skill_pattern
from godotz.api.swarm import SwarmSpec
from godotz.common.parallel import in_parallel
from godotz.controllers.runtime.cache import in_namespace
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.dependencies import in_force
from godotz.controllers.shared.skill_contents import Content, check_gate, last_fetched, of_files
from godotz.errors import DependencyQueued, StalledError, WaitingError, nearest
from godotz.files.documents import Unreadable
from godotz.files.skill_checks import check_pinned, denials
from godotz.files.skills import clash, skill_of
from godotz.swarm.prompting.context_window import BYTES_PER_TOKEN, size_of
from godotz.swarm.run.grant import Step, TrustedSkill
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.skills import listing, path_of_key

# Each is in the grant, which every activity opens.
_MOST_IN_A_SWARM = 8192
_COPIES_AT_ONCE = 16


@dataclass(frozen=True)
class Skills:
    texts: list[str] = field(default_factory=list)
    """To add to the agent's prompt."""
    folders: list[Content] = field(default_factory=list)


def is_config_map(name: str, namespace: str, context: Context) -> bool:
    """A ConfigMap goes before a Skill of its name, unless it would be refused for having no signature."""
    exists = context.objects.metadata(Ref("ConfigMap", namespace, name)) is not None
    return exists and not context.policy.must_be_signed("Swarm")


def skills_need_version_2(spec: SwarmSpec, namespace: str, context: Context) -> bool:
    """A worker of version 1 knows only the skills that are a part of the prompt."""
    entries = (entry for agent in spec.agents for entry in _entries(agent, namespace, context))
    return any(isinstance(entry, Ref) or is_skill_path(entry) for entry in entries)


def skill_versions(spec: SwarmSpec, namespace: str, context: Context) -> list[object]:
    """Changes whenever the files of one of its Skills do."""
    versions: list[object] = []
    entries = (entry for agent in spec.agents for entry in _entries(agent, namespace, context))
    for ref in sorted({entry for entry in entries if isinstance(entry, Ref)}):
        if skill := context.policy.in_force(Skill, ref):
            record = last_fetched(skill, context)
            versions.append(
                [ref.name, record.examined.digest if record else [skill.spec.files, skill.spec.binary_files]]
            )
    return versions


async def skills_by_agent(spec: SwarmSpec, namespace: str, context: Context) -> dict[str, Skills]:
    found: dict[str, Skills] = {}
    known: dict[Ref, Content] = {}
    for index, agent in enumerate(spec.agents):
        found[agent.id] = await _skills_of(index, spec, namespace, context, known)
        if sum(len(each.folders) for each in found.values()) > _MOST_IN_A_SWARM:
            message = f"a Swarm's agents may have {_MOST_IN_A_SWARM:,} skills together; give each those that it needs"
            raise StalledError("InvalidSpec", f"agents[{index}].skills: {message}")
    return found


def check_room(steps: Mapping[str, Step]) -> None:
    """The list of skills cannot be condensed, as an input can."""
    for index, step in enumerate(steps.values()):
        tokens = size_of(listing(step)) // BYTES_PER_TOKEN
        if tokens > step.prompt_tokens:
            raise StalledError(
                "InvalidSpec",
                f"agents[{index}].skills: their names and descriptions take about {tokens:,} tokens, and {step.alias} "
                f"reads {step.prompt_tokens:,}. Name fewer skills, or a model with a larger context window.",
            )


async def copy_to_run(folders: list[Content], files: RunFiles, context: Context) -> None:
    """So that a run keeps what it started with."""

    async def copy(folder: Content) -> None:
        await files.put_file(await folder.archive(context))

    await in_parallel(
        [copy(each) for each in {each.granted.archive: each for each in folders}.values()], _COPIES_AT_ONCE
    )


def trusted_among(folders: list[Content]) -> list[TrustedSkill]:
    return list({each.trusted.name: each.trusted for each in folders if each.trusted}.values())


def check_still_trusted(skills: list[TrustedSkill], namespace: str, context: Context) -> None:
    """A run keeps the files that it started with, for as long as the Skill is in force and the gate accepts them."""
    for skill in skills:
        ref = Ref("Skill", namespace, skill.name)
        if not (context.policy.declared(ref) and _is_live(ref, context)):
            raise StalledError("Blocked", f"{ref} has been withdrawn.")
    if with_findings := [skill for skill in skills if skill.findings]:
        gate = context.policy.gate()
        for skill in with_findings:
            if denied := denials(skill, gate):
                ref = Ref("Skill", namespace, skill.name)
                raise StalledError("Blocked", f"The SecurityGate no longer accepts this of {ref}: {denied[0]}")


def _entries(agent: Agent, namespace: str, context: Context) -> Iterator[Ref | str]:
    """A `Ref` for each Skill. Any other entry is as it was written."""
    for entry in agent.skills:
        ref = Ref("Skill", namespace, entry)
        if is_skill_pattern(entry):
            refs = context.objects.refs("Skill", in_namespace(namespace))
            matched = [each for each in refs if fnmatchcase(each.name, entry) and _is_live(each, context)]
            yield from matched
            if not matched:
                yield entry
        elif not is_skill_path(entry) and context.objects.raw(ref) and not is_config_map(entry, namespace, context):
            yield ref
        else:
            yield entry


def _is_live(ref: Ref, context: Context) -> bool:
    """One that is not signed yet counts, so that no run starts without it."""
    raw = context.policy.declared(ref) or (context.objects.raw(ref) or {}) | {"spec": {}}
    return not (raw["metadata"].get("deletionTimestamp") or raw["spec"].get("revoked"))


async def _skills_of(
    index: int, spec: SwarmSpec, namespace: str, context: Context, known: dict[Ref, Content]
) -> Skills:
    agent = spec.agents[index]
    where = f"agents[{index}].skills"
    skills = Skills()
    seen = set()
    for entry in _entries(agent, namespace, context):
        is_config_map_of_prompt = isinstance(entry, str) and not (agent.harness or is_skill_path(entry))
        if entry in seen and not is_config_map_of_prompt:
            continue
        seen.add(entry)
        if isinstance(entry, Ref):
            known[entry] = known.get(entry) or await _skill(entry, where, context)
            skills.folders.append(known[entry])
        elif is_skill_pattern(entry):
            raise WaitingError("SkillNotFound", f"{where}: no Skill in '{namespace}' matches '{entry}'; apply one.")
        elif is_skill_path(entry):
            skills.folders.append(_content(_folder(entry, where, spec), entry, where))
        else:
            contents, texts = _config_map(entry, where, namespace, context)
            if agent.harness and INSTRUCTIONS in contents:
                skills.folders.append(_content(contents, entry, where))
            else:
                skills.texts.extend(texts)
    if len(skills.folders) > MOST_SKILLS:
        message = f"an agent may have {MOST_SKILLS:,} skills, and these are {len(skills.folders):,}; match fewer"
        raise StalledError("InvalidSpec", f"{where}: {message}")
    if fault := clash([each.granted.name for each in skills.folders]):
        raise StalledError("InvalidSpec", f"{where}: {fault}")
    return skills


async def _skill(ref: Ref, where: str, context: Context) -> Content:
    skill = in_force(Skill, ref, where, context)
    try:
        check_pinned(skill.spec, context.policy.must_be_signed("Skill"))
        if not skill.spec.git:
            content, examined = await of_files(skill, context)
        elif record := last_fetched(skill, context):
            examined = record.examined
            content = Content(examined.granted, ref, examined.trusted_as(ref.name))
        else:
            raise _not_fetched(ref, where, context)
        check_gate(skill, examined, context)
    except StalledError as error:
        reason = "InvalidSpec" if error.reason == "InvalidSpec" else "Blocked"
        raise StalledError(reason, f"{where}: {ref}: {error.message}") from None
    return content


def _not_fetched(ref: Ref, where: str, context: Context) -> WaitingError:
    applied = context.objects.get(Skill, ref, "readiness")
    assert applied
    if not applied.is_current:
        return DependencyQueued("DependencyNotReady", f"{where}: {ref} has not been reconciled yet.")
    return WaitingError("DependencyNotReady", f"{where}: {ref} is not ready: {applied.status.summary}")


def _content(contents: Mapping[str, bytes], entry: str, where: str) -> Content:
    try:
        folder = skill_of(contents, entry)
    except Unreadable as error:
        raise StalledError("InvalidSpec", f"{where}: {entry}: {error.message}") from None
    return Content(folder.granted, folder.archive)


def _folder(path: str, where: str, spec: SwarmSpec) -> Mapping[str, bytes]:
    folder = spec.skill_folder(path)
    if folder is None:
        raise StalledError(
            "PromptNotFound",
            f"{where}: {path} is a path, which only GitSource and omc can read. "
            "Run `omc render PATH | kubectl apply --server-side -f -`, or use a Skill.",
        )
    return folder.contents


def _config_map(name: str, where: str, namespace: str, context: Context) -> tuple[Mapping[str, bytes], list[str]]:
    if context.policy.must_be_signed("Swarm"):
        raise StalledError(
            "Blocked",
            f"{where}: there is no Skill '{name}', a ConfigMap is not signed, and Swarms must be. Apply a signed "
            "Skill, give a folder's path, or move the text into the prompt.",
        )
    ref = Ref("ConfigMap", namespace, name)
    raw = context.objects.raw(ref)
    if raw is None:
        similar = nearest(name, (each.name for each in context.objects.refs("Skill", in_namespace(namespace))))
        hint = f"Did you mean '{similar}'?" if similar else f"For a folder, write ./{name}."
        raise WaitingError("PromptNotFound", f"{where}: no {ref}, and no such Skill; apply one. {hint}")
    data: dict[str, str] = context.policy.promoted(raw).get("data", {})
    contents = contents_of(data, raw.get("binaryData", {}))
    return {path_of_key(key): content for key, content in contents.items()}, [data[key] for key in sorted(data)]
