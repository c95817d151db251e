"""The templates of `omc init --template`, and the files that each becomes.

A folder in templates/ is a Swarm for the built-in loop and two model families, on the Repository `app`. It is adapted
as text, so that the user gets its comments too. templates/scripts/ has what the skills of several templates need.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE
from godotz.api.workspace import WorkspaceRepository
from godotz.files.writer import to_yaml

# Flux's postBuild would otherwise rewrite each ${...} in a command, a script or a case.
_NO_SUBSTITUTION = "kustomize.toolkit.fluxcd.io/substitute"
_FOLDER = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Template:
    name: str
    example: str
    """Options of `omc swarm run`."""
    on_forge: str = ""
    """What starts a run there."""

    @property
    def folder(self) -> Path:
        return _FOLDER / self.name

    def text(self, path: str) -> str:
        return (self.folder / path).read_text()

    @property
    def description(self) -> str:
        return self.text("swarm.yaml").partition("\n  description: ")[2].partition("\n")[0]

    @property
    def most_usd(self) -> int:
        return int(self.text("swarm.yaml").partition("\n  budget: {usd: ")[2].partition(",")[0])

    @property
    def has_repository(self) -> bool:
        return "\n    repository: " in self.text("swarm.yaml")

    @property
    def skills(self) -> dict[str, dict[str, str]]:
        """The files of each, with the shared scripts that the Swarm's commands look for in it."""
        skills = {each.name: self.files_in(f"skills/{each.name}") for each in (self.folder / "skills").iterdir()}
        for name, path in re.findall(r"/opt/agent/skills/([\w-]+)/(\S+)", self.text("swarm.yaml")):
            if path not in skills[name]:
                skills[name][path] = (_FOLDER / path).read_text()
        return dict(sorted(skills.items()))

    def files_in(self, folder: str) -> dict[str, str]:
        """pip compiles a skill's scripts as it installs them."""
        paths = (path for path in (self.folder / folder).rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(self.folder / folder).as_posix(): path.read_text() for path in sorted(paths)}


TEMPLATES = {
    template.name: template
    for template in (
        Template("fix-issue", '--input goal="Fix a typo in the README"', "give an issue the label agent"),
        Template("review-pull-request", "--file patch=YOUR.diff", "comment /review on a pull request"),
        Template("spec-to-pull-request", '--input spec="Add a --version option"', "give an issue the label spec"),
        Template("security-audit", ""),
        Template("raise-coverage", ""),
        Template("research", '--input question="When was PostgreSQL first released?"'),
    )
}


@dataclass(frozen=True)
class Choices:
    repository: str | WorkspaceRepository | None
    """A Repository's name, or a path on this machine."""
    harness: str | None
    has_one_family: bool
    kustomize: bool


def template_files(template: Template, choices: Choices) -> dict[str, str]:
    swarm = template.text("swarm.yaml")
    if choices.harness:
        swarm = swarm.replace("# harness: claude-code", f"harness: {choices.harness}")
    same_family = "  allowSameFamily: true    # remove this once omp/critic has a model of another provider\n"
    swarm = swarm.replace("  # allowSameFamily: true\n", same_family if choices.has_one_family else "")
    if choices.repository:
        swarm = _on_repository(swarm, choices.repository)
    if choices.kustomize:
        swarm = _self_contained(swarm, template)
        beside = {"skills.yaml": _skills(template)}
    else:
        folders = {f"skills/{name}": files for name, files in template.skills.items()}
        folders["prompts"] = template.files_in("prompts")
        beside = {f"{folder}/{path}": text for folder, files in folders.items() for path, text in files.items()}
    own = {"swarm.yaml": swarm + indent(template.text("evaluation.yaml"), "  ")} | beside
    files = {f"swarms/{template.name}/{path}": text for path, text in own.items()}
    return files | {f"policies/{template.name}.yaml": template.text("sandbox.yaml")}


def _on_repository(swarm: str, repository: str | WorkspaceRepository) -> str:
    if isinstance(repository, str):
        line = to_yaml([{"repository": repository}])
    else:
        url, ref = (json.dumps(each, ensure_ascii=False) for each in (repository.url, repository.ref))
        line = f"git: {{url: {url}, ref: {ref}}}\n"
        # A path has no forge to listen to or to deliver to.
        swarm = re.sub(r"(?m)^  (trigger|deliver):\n(    .*\n)+", "", swarm)
    return swarm.replace("repository: app\n", line)


def _self_contained(swarm: str, template: Template) -> str:
    """Flux and Argo CD read no file beside a manifest, and `omc evolve` improves no prompt in a ConfigMap."""

    def inline(found: re.Match[str]) -> str:
        return f"{found[1]}prompt: |\n{indent(template.text(found[2]), found[1] + '  ')}"

    swarm = re.sub(r"(?m)^( +)prompt: (prompts/\S+)\n", inline, swarm)
    swarm = swarm.replace("skills: [skills/", "skills: [")
    return swarm.replace("\nspec:\n", f"\n  annotations: {{{_NO_SUBSTITUTION}: disabled}}\nspec:\n", 1)


def _skills(template: Template) -> str:
    return to_yaml(
        {
            "apiVersion": API_VERSION,
            "kind": "Skill",
            "metadata": {"name": name, "namespace": DEFAULT_NAMESPACE, "annotations": {_NO_SUBSTITUTION: "disabled"}},
            "spec": {"files": files},
        }
        for name, files in template.skills.items()
    )
