from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE


def instructions(name="style", description="How we indent.", body="With tabs."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def skill(name="style", text=None, files=None, **spec):
    return manifest("Skill", name, {"files": {"SKILL.md": text or instructions()} | (files or {})} | spec, NAMESPACE)


def from_git(url, name="style", serial=None, **git):
    spec = {"git": {"url": str(url), "path": name} | git} | ({"serial": serial} if serial else {})
    return manifest("Skill", name, spec, NAMESPACE)


def user(*skills, **fields):
    return {"id": "only", "prompt": "Do it.", "skills": list(skills)} | fields
