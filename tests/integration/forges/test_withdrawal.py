"""A rollback takes its proposal back, on a Gitea that the source does not name as one."""

from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import pytest

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.controllers.mutation.withdrawal import withdraw
from godotz.errors import UnavailableError
from godotz.evolution.edits import Edit
from godotz.evolution.overlay import Promotion
from godotz.evolution.write_back import Proposal, has_branch, promotion_branch, write_back
from godotz.forges.connections import Forges
from godotz.forges.gitea import Gitea
from godotz.forges.model import IssueKey
from tests.support.cluster import manifest
from tests.support.forges import gitea
from tests.unit.controllers.manifests import secret

DECLARED = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: prompts, namespace: team}\ndata: {a: old}\n"
MUTATION = Ref("Mutation", "team", "better")


@pytest.fixture(scope="module")
def project(gitea_server):
    project = gitea.Project(gitea_server)
    project.push("main", {"prompts.yaml": DECLARED})
    return project


@pytest.mark.parametrize(("version", "is_added_to"), [(1, False), (2, True)])
async def test_pull_request_is_closed_with_one_comment_across_an_outage(project, version, is_added_to):
    source = GitSource.parse(manifest("GitSource", "apps", {"url": project.url, "secretRef": {"name": "git"}}))
    token = {"token": project.secret["token"].encode()}
    edits = [Edit(path=("data", "a"), before="old", after="new")]
    branch = promotion_branch(MUTATION, version)
    write_back(source.spec, token, Proposal(Ref("ConfigMap", "team", "prompts"), edits, "Promote", branch, False))
    if is_added_to:
        project.push(branch, {"notes.md": "Mine."})
    opened = project.ask("POST", "/pulls", {"head": branch, "base": "main", "title": "Promote"})
    fields = {"uid": "u", "patch": "p", "at": datetime.now(UTC), "live": [0], "approvers": [], "summary": ""}
    promotion = Promotion(
        version=version, mutation=MUTATION, edits=edits, rollback=("Regressed", "It failed."), **fields
    )
    stored = mock.AsyncMock(return_value=secret("git", "127.0.0.1", **project.secret))

    async with Forges() as forges:
        context = SimpleNamespace(forges=forges, objects=SimpleNamespace(refs=lambda _: [], required_secret=stored))
        outage = UnavailableError("ForgeUnavailable", "It is down.")
        with mock.patch.object(Gitea, "close_pull_request", side_effect=outage), pytest.raises(UnavailableError):
            await withdraw(source, promotion, context)
        said = await withdraw(source, promotion, context)

    assert said.startswith(f"Pull request {opened['number']} is closed. The branch {branch}")
    ((_, comment),) = project.comments(IssueKey(opened["number"], is_pull_request=True))
    assert "has been rolled back. It failed." in comment
    assert project.pull_requests()[-1].state == "closed"
    assert has_branch(project.url, token, branch) == is_added_to
