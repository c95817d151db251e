"""What `omc init --harness` adds to the starter: a Swarm on the user's repository, its route and its Sandbox."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from godotz.api.findings import explain
from godotz.api.modelroute import Deployment
from godotz.api.workspace import WorkspaceRepository
from godotz.errors import StalledError
from godotz.starter.providers import Provider

_OWN_PROVIDERS = {"claude-code": "anthropic", "codex": "openai", "gemini": "gemini"}


@dataclass(frozen=True)
class Coding:
    harness: str
    repository: WorkspaceRepository
    model: Deployment
    has_one_family: bool


def providers_for(harness: str, providers: list[Provider]) -> list[Provider]:
    """The harness's own maker comes last, and so does the work, since that needs no translation."""
    own = _OWN_PROVIDERS.get(harness.partition("@")[0])
    return sorted(providers, key=lambda provider: provider.name == own)


def repository_for(given: str | None, directory: Path, *, is_local: bool) -> WorkspaceRepository:
    """By default the checkout that `directory` or the user is in, and else the starter itself."""
    if given and not Path(given).exists():
        if ":" not in given:
            raise StalledError("NotFound", f"--repository: {given} is no folder and no URL. Nothing was written.")
        return checked_repository(given, "main")
    places = [Path(given)] if given else _places_near(directory)
    top = next(filter(None, (_git(place, "rev-parse", "--show-toplevel") for place in places)), "")
    if given and not top:
        if _git(Path(given), "rev-parse", "--is-bare-repository") != "true":
            raise StalledError("NotFound", f"--repository: {given} is no git repository. Nothing was written.")
        top = str(Path(given).resolve())
    if not top:
        return checked_repository(str(directory.resolve()), "main")
    ref = _git(Path(top), "branch", "--show-current") or _git(Path(top), "rev-parse", "HEAD")
    origin = "" if is_local else _git(Path(top), "remote", "get-url", "origin")
    return checked_repository(origin or top, ref)


def origin_near(directory: Path) -> str:
    """Of the checkout that `directory` or the user is in. One that is `directory` itself holds only manifests."""
    tops = (_git(place, "rev-parse", "--show-toplevel") for place in _places_near(directory))
    top = next((each for each in tops if each and Path(each) != directory.resolve()), None)
    return _git(Path(top), "remote", "get-url", "origin") if top else ""


def _places_near(directory: Path) -> list[Path]:
    return [next(each for each in (directory.absolute(), *directory.absolute().parents) if each.exists()), Path.cwd()]


def checked_repository(url: str, ref: str) -> WorkspaceRepository:
    try:
        return WorkspaceRepository(url=url, ref=ref)
    except ValidationError as error:
        if "://" in url and "@" in url:  # which must not be printed
            problem = "its URL holds credentials, which belong in a Secret; give one without"
        else:
            problem = str(explain(WorkspaceRepository, error)[0])
        raise StalledError("InvalidSpec", f"--repository: {problem}. Nothing was written.") from None


def _git(folder: Path, *arguments: str) -> str:
    ran = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, errors="replace")
    return "" if ran.returncode else ran.stdout.removesuffix("\n")
