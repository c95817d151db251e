"""All that `omc init --template` writes."""

import re
from dataclasses import dataclass

from godotz.api.workspace import WorkspaceRepository
from godotz.starter.catalogue import Choices, Template, template_files
from godotz.starter.folder import Folder, has_one_family, missing_routes, new_routes
from godotz.starter.project import NewRepository, Project
from godotz.starter.providers import Provider
from godotz.starter.repository import base_files, kustomization_of, route_manifests


@dataclass(frozen=True)
class Additions:
    files: dict[str, str]
    kustomization: bytes | None = None
    """What the folder's own becomes."""

    @property
    def blanks(self) -> list[str]:
        """The place of each line that the user must fill in, with what belongs there."""
        return [
            f"{path}:{number}: {found[1]}"
            for path, text in self.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if (found := re.match(r" *# FILL IN: (.*)", line))
        ]


def additions_to(
    folder: Folder,
    templates: list[Template],
    providers: list[Provider],
    project: Project | None,
    harness: str | None,
    *,
    kustomize: bool,
) -> Additions:
    """`providers` are for a folder that has no routes yet."""
    if folder.routes:
        routes = missing_routes(folder.routes)
        files = {f"routes/{name}.yaml": route_manifests({name: routes[name]}) for name in routes}
    else:
        routes = new_routes(providers)
        files = base_files(routes) | {".gitignore": ".omc/\n"}
    if isinstance(project, NewRepository):
        files[f"repositories/{project.name}.yaml"] = project.manifest()
    repository = project if project is None or isinstance(project, WorkspaceRepository) else project.name
    choices = Choices(repository, harness, has_one_family(folder.routes | routes), kustomize)
    for template in templates:
        folder.check_name_is_free(template.name)
        files |= template_files(template, choices)
    resources = [path for path in files if path.endswith(".yaml")]
    if folder.kustomization:
        return Additions(files, folder.kustomization_with(resources))
    if kustomize and not folder.routes:
        files["kustomization.yaml"] = kustomization_of(resources)
    return Additions(files)
