"""`omc team add`: checks the options, and asks git where the repository is."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import typer
from pydantic import ValidationError

from godotz.api.base import Budget
from godotz.api.findings import explain, refuse
from godotz.api.gitsource import GitSourceSpec
from godotz.api.names import is_reserved_namespace
from godotz.api.values import LABEL
from godotz.cli import validate
from godotz.cli.output import say
from godotz.errors import StalledError
from godotz.starter.team import Team, manifests_folder, scaffold

_LONGEST_NAME = 63


class Options(NamedTuple):
    name: str
    quota: float
    period: str
    group: str | None
    viewers: str | None
    sandbox: bool
    repository: str | None
    branch: str | None
    secret: str | None


def add_team(options: Options, path: Path) -> None:
    name = options.name
    if not re.fullmatch(LABEL, name) or len(name) > _LONGEST_NAME or is_reserved_namespace(name):
        message = "use up to 63 lower-case letters, digits and '-', and neither godotz-system nor kube-*"
        raise typer.BadParameter(message, param_hint="NAME")
    try:
        quota = Budget.parse({"usd": options.quota, "period": options.period})
    except ValidationError as error:
        refuse(explain(Budget, error))
    top = _git(path, "rev-parse", "--show-toplevel")
    if not top:
        raise StalledError("NotFound", f"{path.resolve()} is in no git repository. Run this in the one with the gate.")
    origin = _git(path, "config", "--get", "remote.origin.url")
    source = _source(options, origin or top, _git(path, "branch", "--show-current"))
    files = validate.read([path], build=False)
    files.valid()
    team = Team(name, options.group or name, options.viewers, quota, source, bool(options.repository), options.sandbox)
    result = scaffold(team, Path(os.path.relpath(top)), files, has_remote=bool(origin))
    result.write()

    lines = [*(f"Wrote {each}" for each in result.new), *(f"Edited {each}" for each in result.edited)]
    lines += ["", "Next, as an administrator:", "", *(f"  {step}" for step in result.steps), "", *result.notes]
    if not (options.secret or source.url.startswith(("/", "file:"))):
        lines.append("If the repository is private, add secretRef to the source before you sign or apply it.")
    say("\n".join(lines))


def _source(options: Options, own_url: str, own_branch: str) -> GitSourceSpec:
    url = options.repository or re.sub(r"^(https?://)[^/]*@", r"\1", own_url)  # a token must not reach a file
    is_local = Path(url).is_dir()
    spec = {
        "url": str(Path(url).resolve()) if is_local else url,
        "branch": options.branch or (None if options.repository else own_branch) or "main",
        "path": "." if options.repository else manifests_folder(options.name).as_posix(),
        "interval": "2s" if is_local else None,
        "namespaces": [options.name],
        "secretRef": {"name": options.secret} if options.secret else None,
    }
    try:
        return GitSourceSpec.parse(spec)
    except ValidationError as error:
        refuse(explain(GitSourceSpec, error))
        raise


def _git(folder: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True).stdout.strip()
