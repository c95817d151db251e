"""The workspace of a trial: the Swarm's, a commit of it that the case pins, or the case's own files."""

from dataclasses import replace

from godotz.api import SwarmRun
from godotz.api.evaluation import CaseWorkspace
from godotz.api.swarm import SwarmSpec
from godotz.api.workspace import Workspace
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.trials import repository_of
from godotz.controllers.swarmrun.checkout import checkout_for
from godotz.controllers.swarmrun.repository import grant_files, grant_workspace
from godotz.git.given_files import GivenFiles
from godotz.sandbox.permissions import Permissions
from godotz.swarm.run.grant import GrantedHead, GrantedTrial, GrantedWorkspace


def with_workspace_of_case(spec: SwarmSpec, trial: GrantedTrial) -> SwarmSpec:
    """It keeps naming its repository, since that decides which agents' edits are patches."""
    if not _is_meant(spec, trial):
        return spec
    spec = spec.model_copy(update={"env": spec.env | trial.env})
    if trial.workspace is None:
        return spec
    own = CaseWorkspace.parse(trial.workspace)
    written = spec.workspace.as_written() if spec.workspace else {}
    if own.files is not None:
        written = {field: value for field, value in written.items() if field in ("git", "repository")}
    if own.setup:
        written["setup"] = own.setup
    return spec.model_copy(update={"workspace": Workspace.parse(written)})


async def grant(
    spec: SwarmSpec, trial: GrantedTrial, setup: Permissions, is_for_fork: bool, run: SwarmRun, context: Context
) -> GrantedWorkspace | None:
    """`spec` is from `with_workspace_of_case`. Raises `UnderWay` while the repository is being cloned."""
    workspace = spec.workspace
    if workspace is None:
        return None
    own = CaseWorkspace.parse(trial.workspace) if trial.workspace and _is_meant(spec, trial) else None
    if own and own.files is not None:
        given = GivenFiles(own.files, own.changes, trial.base if spec.has_checkout else None)
        return await grant_files(given, workspace, setup, run, context)
    if own:
        workspace = workspace.model_copy(update={"ref": own.commit})
    checkout = checkout_for(
        spec.model_copy(update={"deliver": None, "workspace": workspace}), None, run.namespace, context
    )
    assert checkout
    if own and own.commit and (own.base_commit or is_for_fork):
        head = GrantedHead(commit=own.commit, branch="", base=trial.base, is_fork=is_for_fork)
        checkout = replace(checkout, head=head, base_commit=own.base_commit)
    return await grant_workspace(checkout, setup, run, context, spec.needs_version_2)


def _is_meant(spec: SwarmSpec, trial: GrantedTrial) -> bool:
    """The trial itself is, and a child run on the same repository."""
    return bool(trial.scored or (trial.repository and trial.repository == repository_of(spec)))
