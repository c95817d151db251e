"""`omc init`: a starter repository."""

import subprocess
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api.agent import ANY_HARNESS, HARNESSES, known_harness
from godotz.cli.output import say
from godotz.errors import StalledError, suggest
from godotz.local.home import Home

if TYPE_CHECKING:
    from godotz.starter.providers import Provider

commands = typer.Typer()


class GitOps(StrEnum):
    GODOTZ = "godotz"
    FLUX = "flux"
    ARGOCD = "argocd"


class Forge(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"


def _list_templates(is_wanted: bool) -> None:
    if is_wanted:
        from godotz.starter.catalogue import TEMPLATES

        width = max(map(len, TEMPLATES))
        say("\n".join(f"{name:{width}}   {template.description}" for name, template in TEMPLATES.items()))
        raise typer.Exit


@commands.command()
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)],
    template: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Write this Swarm in place of the sample, also into a folder that has a starter. Repeatable.",
        ),
    ] = None,
    list_templates: Annotated[
        bool, typer.Option("--list-templates", callback=_list_templates, is_eager=True, help="List them, and exit.")
    ] = False,
    provider: Annotated[
        list[str] | None,
        typer.Option(
            help="anthropic, openai, gemini, zai or small-model; twice for a second family. "
            "Default: those with a key in the environment, or else anthropic and openai."
        ),
    ] = None,
    gitops: Annotated[
        GitOps, typer.Option(help="What applies it. Flux and Argo CD get a kustomization.")
    ] = GitOps.GODOTZ,
    harness: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"The coding agent for the templates, or else for one more Swarm: {', '.join(HARNESSES)}.",
        ),
    ] = None,
    repository: Annotated[
        str | None,
        typer.Option(
            metavar="URL|PATH",
            help="What the agents work on. Default: the checkout that DIR is in, or else the current one.",
        ),
    ] = None,
    forge: Annotated[
        Forge | None, typer.Option(help="For a template's repository on a host of your own. Forgejo is gitea.")
    ] = None,
) -> None:
    """Write a starter repository: routes, a key, policies and a swarm."""
    from godotz.starter import coding, next_steps, providers
    from godotz.starter.repository import CODING_SWARM, starter_files

    names = list(dict.fromkeys(provider or ()))
    known = [*providers.PROVIDERS, providers.SMALL_MODEL]
    for name in names:
        if name not in known:
            raise typer.BadParameter(f"no provider '{name}'; {suggest(name, known)}", param_hint="--provider")
    if len(names) > (1 if providers.SMALL_MODEL in names else 2):
        raise typer.BadParameter("give at most two providers, or small-model alone", param_hint="--provider")
    if harness is not None:
        _check_harness(harness, is_on_small_model=providers.SMALL_MODEL in names)
    if template:
        _add_templates(directory, template, names, gitops, harness, repository, forge)
        return
    if forge:
        raise typer.BadParameter("it is for a template; add --template fix-issue", param_hint="--forge")
    if repository is not None and harness is None:
        raise typer.BadParameter("it is for a coding agent; add --harness claude-code", param_hint="--repository")

    coder = None
    if names == [providers.SMALL_MODEL]:
        stack = Home.from_environment().load()
        if not stack.small_model:
            raise StalledError(
                "NoCluster", "The small model is not being served. Run `omc up --detach --small-model` first."
            )
        chosen = []
        models = providers.small_model_casting(stack.address("model"))
    else:
        chosen = _providers(names, harness)
        if harness:
            found = coding.repository_for(repository, directory, is_local=gitops is GitOps.GODOTZ)
            coder = coding.Coding(harness, found, chosen[-1].deployment(chosen[-1].strong), len(chosen) == 1)
        models = providers.casting(chosen)
    files = starter_files(models, kustomize=gitops is not GitOps.GODOTZ, coding=coder)
    branch = _write(directory, files)
    say(f"Wrote {', '.join(sorted({path.partition('/')[0] for path in files}))} to {directory}. Next:\n")
    _say_indented(
        [*next_steps.first_steps(directory, branch, chosen, gitops), "omc swarm status --watch && omc swarm outputs"]
    )
    if coder:
        say(f"\nThen give {coder.harness} a goal. It works on {coder.repository.ref} of {coder.repository.url}:\n")
        say(f'  omc swarm run {CODING_SWARM} --input goal="Fix a typo in the README"')
    elif chosen:
        say(f"\nFor a starter with a coding agent, give `omc init` --harness and one of {', '.join(HARNESSES)}.")


def _add_templates(
    directory: Path,
    names: list[str],
    provider_names: list[str],
    gitops: GitOps,
    harness: str | None,
    repository: str | None,
    forge: Forge | None,
) -> None:
    from godotz.api.workspace import WorkspaceRepository
    from godotz.starter import next_steps
    from godotz.starter.additions import additions_to
    from godotz.starter.catalogue import TEMPLATES
    from godotz.starter.folder import Folder
    from godotz.starter.project import NewRepository, project_for
    from godotz.starter.providers import SMALL_MODEL

    for name in names:
        if name not in TEMPLATES:
            raise typer.BadParameter(f"no template '{name}'; {suggest(name, TEMPLATES)}", param_hint="--template")
    if SMALL_MODEL in provider_names:
        raise typer.BadParameter(
            "the small model cannot call a template's tools; choose another", param_hint="--provider"
        )
    templates = [TEMPLATES[name] for name in dict.fromkeys(names)]
    has_repository = any(each.has_repository for each in templates)
    if (repository or forge) and not has_repository:
        option = "--repository" if repository else "--forge"
        raise typer.BadParameter(f"{names[0]} works on no repository; leave it out", param_hint=option)

    folder = Folder.at(directory)
    if folder.routes:
        folder.check_providers(provider_names)
    chosen = _providers(provider_names, harness)
    kustomize = gitops is not GitOps.GODOTZ or folder.kustomization is not None
    project = None
    if has_repository:
        project = project_for(repository, forge and forge.value, directory, folder.repositories, is_local=not kustomize)
    additions = additions_to(folder, templates, chosen, project, harness, kustomize=kustomize)
    branch = _write(directory, additions.files)
    if folder.kustomization and additions.kustomization:
        folder.kustomization.write_bytes(additions.kustomization)

    say(f"Wrote {', '.join(each.name for each in templates)} to {directory}.")
    blanks = additions.blanks
    if isinstance(project, NewRepository):
        blanks.append(f"$FORGE_TOKEN: a token that may write to the code, issues and pull requests of {project.url}")
    most = max(each.most_usd for each in templates)
    blanks.append(f"key.yaml: the budget that all runs share, of which one run may spend up to ${most}")
    say("\nCheck or fill in:\n")
    _say_indented(blanks)
    if folder.routes:
        steps = next_steps.further_steps(directory, templates, project, kustomize=folder.kustomization is not None)
    else:
        steps = next_steps.first_steps(directory, branch, chosen, gitops, project)
    say("\nNext:\n")
    _say_indented([*steps, next_steps.wait_for(templates)])
    say("\nNothing is spent until you start a run:\n")
    has_forge = not isinstance(project, WorkspaceRepository)
    _say_indented([next_steps.start_of(each, has_forge=has_forge) for each in templates])


def _providers(names: list[str], harness: str | None) -> "list[Provider]":
    from godotz.starter import coding, providers

    chosen = [providers.PROVIDERS[name] for name in names] or providers.providers_in_environment()[:2]
    chosen = chosen or [providers.PROVIDERS["anthropic"], providers.PROVIDERS["openai"]]
    return coding.providers_for(harness, chosen) if harness else chosen


def _say_indented(lines: list[str]) -> None:
    say("\n".join(f"  {line}" for line in lines))


def _check_harness(harness: str, *, is_on_small_model: bool) -> None:
    try:
        if known_harness(harness) == ANY_HARNESS:
            raise ValueError(f"{ANY_HARNESS} needs a cmd; choose another, then edit the Swarm")
        if is_on_small_model:
            raise ValueError("the small model cannot drive a coding agent; choose another --provider")
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--harness") from None


def _write(directory: Path, files: dict[str, str]) -> str:
    """Returns the repository's branch."""
    if taken := [path for path in files if path != ".gitignore" and (directory / path).exists()]:
        raise StalledError(
            "FileExists", f"{directory} already has {', '.join(taken)}. Nothing was written; choose another folder."
        )
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        with (directory / path).open("a") as file:  # to a .gitignore that is already there
            file.write(f"\n{text}" if file.tell() else text)
    current = subprocess.run(["git", "-C", directory, "branch", "--show-current"], capture_output=True, text=True)
    if current.returncode != 0:
        subprocess.run(["git", "-C", directory, "init", "--quiet", "--initial-branch=main"], check=False)
    return current.stdout.strip() or "main"
