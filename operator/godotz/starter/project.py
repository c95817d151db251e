"""The repository that templates work on: a Repository on a forge, or a path on this machine."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from godotz.api import Repository
from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE
from godotz.api.repository import known_forge
from godotz.api.workspace import WorkspaceRepository
from godotz.errors import StalledError
from godotz.files.writer import to_yaml
from godotz.starter.coding import checked_repository, origin_near, repository_for

_PLACEHOLDER = "https://github.com/your-team/your-project.git"


@dataclass(frozen=True)
class NewRepository:
    name: str
    url: str
    forge: str | None

    @property
    def secret(self) -> str:
        return self.name.replace("app", "forge")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def manifest(self) -> str:
        spec = {"url": self.url, "secretRef": {"name": self.secret}} | ({"forge": self.forge} if self.forge else {})
        metadata = {"name": self.name, "namespace": DEFAULT_NAMESPACE}
        text = to_yaml([{"apiVersion": API_VERSION, "kind": "Repository", "metadata": metadata, "spec": spec}])
        if self.url == _PLACEHOLDER:
            text = text.replace("  url:", "  # FILL IN: your repository's URL\n  url:")
        return (
            f"{text}  # With your personal token, your own labels and comments count only with sharedAccount: true.\n"
        )


Project = Repository | NewRepository | WorkspaceRepository


def project_for(
    given: str | None, forge: str | None, directory: Path, known: list[Repository], *, is_local: bool
) -> Project:
    """By default the folder's own Repository, or else the origin of the checkout that it or the user is in."""
    if given:
        found = repository_for(given, directory, is_local=is_local)
        if _is_path(found.url):
            if not is_local:
                message = f"--repository: {given} has no origin that a cluster can reach; give a URL"
                raise StalledError("NotFound", f"{message}. Nothing was written.")
            return found
        url = found.url
    elif len(known) > 1:
        urls = ", ".join(each.spec.url for each in known)
        raise StalledError("InvalidSpec", f"Give --repository with one of {urls}. Nothing was written.")
    elif known:
        return known[0]
    else:
        origin = origin_near(directory)
        url = checked_repository(origin, "main").url if origin and not _is_path(origin) else _PLACEHOLDER
    url = _over_http(url)
    for repository in known:
        if _over_http(repository.spec.url).removesuffix(".git") == url.removesuffix(".git"):
            return repository
    if not (forge or known_forge(url)):
        message = f"{url} does not tell which forge it is; add --forge github, gitlab or gitea"
        raise StalledError("InvalidSpec", f"{message}. Nothing was written.")
    names = ["app", *(f"app-{number}" for number in range(2, len(known) + 2))]
    return NewRepository(next(name for name in names if name not in [each.name for each in known]), url, forge)


def _is_path(url: str) -> bool:
    return url.startswith(("file://", "/")) or ":" not in url


def _over_http(url: str) -> str:
    """Then the forge's token serves for git too, and no SSH key is needed."""
    ssh = re.fullmatch(r"ssh://(?:[^@/]+@)?([^/]+?)(?::\d+)?/(.+)", url)
    ssh = ssh or re.fullmatch(r"(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)", url)
    return f"https://{ssh[1]}/{ssh[2]}" if ssh else url.removesuffix("/")
