"""What the operator relies on, of each forge alike. The tests share one repository, since Gitea's git is slow."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from godotz.forges.events import Thread
from godotz.forges.model import IssueKey, LineComment, NewPullRequest, User
from godotz.forges.rest import ForgeError, NotFound
from tests.support.cluster import unique
from tests.support.forges import gitea, github, gitlab
from tests.support.forges.connection import connected
from tests.support.waiting import eventually

# Each gives a context manager for a Project.
PROJECTS = {
    "gitea": lambda request: nullcontext(gitea.Project(request.getfixturevalue("gitea_server"))),
    "github": lambda request: github.serving(request.getfixturevalue("tmp_path_factory").mktemp("github")),
    "gitlab": lambda request: gitlab.serving(request.getfixturevalue("tmp_path_factory").mktemp("gitlab")),
}
CODE = "one\ntwo\nthree\n"


@pytest.fixture(scope="module", params=PROJECTS)
def project(request):
    with PROJECTS[request.param](request) as project:
        yield project


@pytest.fixture
async def forge(project):
    async with connected(project) as forge:
        yield forge


@pytest.fixture(scope="module")
def pull_request(project):
    """It stays open, on the branch `shared`."""
    return project.open_pull_request("shared", {"app.py": CODE})


def happened(timeline):
    return [(each.kind, each.actor.name, each.text) for each in timeline if each.kind != "other"]


async def was_edited_since_label(forge, key):
    thread = await Thread.read(forge, key)
    label = [each for each in thread.timeline if each.kind == "labeled" and each.text == "agent"][-1]
    return await forge.was_edited(thread.issue, thread.timeline, label)


async def test_credential_is_confirmed(project, forge):
    credential = await forge.credential()
    assert (credential.account.name, credential.default_branch, credential.missing) == (project.bot, "main", ())


async def test_unknown_token_is_refused(project):
    async with connected(project, token="0" * 40) as forge:
        with pytest.raises(ForgeError) as refusal:
            await forge.credential()
    assert refusal.value.reason == "AuthenticationFailed"


async def test_only_those_who_may_push_have_write(project, forge):
    names = (project.maintainer, project.reader, project.stranger)
    writer, reader, stranger = [(await forge.issue(project.open_issue("Hello", "", by))).author for by in names]
    assert [(await forge.rights(each)).permission for each in (writer, reader)] == ["Write", "Read"]
    assert not (await forge.rights(stranger)).reach("Write")
    assert not (await forge.rights(User("deleted", 987654))).reach("Write")
    assert not (await forge.rights(writer)).is_bot


async def test_issue_and_its_timeline(project, forge):
    began = forge.api.now() - timedelta(seconds=2)
    key = project.open_issue("Crash in “ü”", "It says:\n\n    boom", project.reader)
    project.label(key, "agent")
    project.label(key, "good first issue")
    project.unlabel(key, "agent")
    project.comment(key, "Me too", project.stranger)

    issue, timeline = await forge.issue(key), await forge.timeline(key)
    assert (issue.key, issue.title, issue.body) == (key, "Crash in “ü”", "It says:\n\n    boom")
    assert (issue.author.name, issue.state, issue.labels) == (project.reader, "open", ("good first issue",))
    assert issue.url.endswith(f"/{key.number}")
    assert happened(timeline) == [
        ("labeled", project.maintainer, "agent"),
        ("labeled", project.maintainer, "good first issue"),
        ("comment", project.stranger, "Me too"),
    ]
    assert began <= issue.created_at <= timeline[0].at <= timeline[-1].at
    assert await forge.timeline(key) == timeline


async def test_changes_include_closed_issues_and_pull_requests(project, forge, pull_request):
    keys = [project.open_issue(f"Number {number}", "") for number in range(6)]
    project.close(keys[0])
    changed = {each.key: each.state for each in await forge.changed_since(datetime(2020, 1, 1, tzinfo=UTC))}
    assert [changed[key] for key in (*keys, pull_request)] == ["closed", *["open"] * 6]
    assert await forge.changed_since(forge.api.now() + timedelta(minutes=5)) == []


async def test_what_is_not_there_is_not_found(forge):
    missing = IssueKey(9999)
    for call in (forge.issue, forge.timeline, lambda key: forge.add_comment(key, "Hello")):
        with pytest.raises(NotFound):
            await call(missing)


@pytest.mark.parametrize("part", ["title", "body"])
async def test_edit_after_a_label_is_known_though_a_comment_follows(project, forge, part):
    key = project.open_issue("Harmless", "Harmless", project.reader)
    project.label(key, "agent")
    project.edit(key, by=project.reader, **{part: "Something else"})
    project.comment(key, "Thanks", project.reader)
    assert await was_edited_since_label(forge, key) is True


async def test_earlier_edit_and_later_labels_and_comments_are_no_edit(project, forge):
    key = project.open_issue("Draft", "Draft", project.reader)
    project.edit(key, title="Final", body="Final", by=project.reader)
    edited_at = (await forge.issue(key)).updated_at
    eventually(lambda: forge.api.now() > edited_at + timedelta(seconds=1))  # a forge's times have whole seconds
    project.label(key, "agent")
    project.label(key, "bug")
    project.comment(key, "Thanks", project.reader)
    assert await was_edited_since_label(forge, key) is False


async def test_comment_is_found_again_and_edited(project, forge):
    key, mark = project.open_issue("Hello", ""), "<!-- godotz status -->"
    account = (await forge.credential()).account
    project.comment(key, f"{mark} forged", project.stranger)
    assert await forge.posted(key, mark, account) is None
    id_ = await forge.add_comment(key, f"{mark}\n\nAt work")
    assert await forge.posted(key, mark, account) == id_
    await forge.edit_comment(key, id_, f"{mark}\n\nDone")
    assert project.comments(key) == [(project.stranger, f"{mark} forged"), (project.bot, f"{mark}\n\nDone")]


async def test_labels_are_added_to_those_there_and_made_if_new(project, forge):
    key, new = project.open_issue("Hello", ""), unique("needs triage")
    project.label(key, "agent")
    for _ in range(2):
        await forge.add_labels(key, [new, "agent"])
    assert sorted(project.labels(key)) == ["agent", new]


async def test_push_is_in_the_timeline_and_moves_the_head(project, forge, pull_request):
    assert "push" not in [each.kind for each in await forge.timeline(pull_request)]
    commit = project.push("shared", {"more.py": CODE}, project.colleague)
    pushes = [each for each in await forge.timeline(pull_request) if each.kind == "push"]
    assert [each.actor.name for each in pushes] == [project.colleague]
    head = await forge.head(pull_request.number)
    assert (head.commit, head.branch, head.base, head.is_fork) == (commit, "shared", "main", False)


async def test_request_for_changes_comes_with_its_lines(project, forge, pull_request):
    known = await forge.timeline(pull_request)
    project.request_changes(pull_request, "Not yet", [("app.py", 2, "Rename this")], project.colleague)
    new = [each for each in await forge.timeline(pull_request) if each not in known and each.kind != "other"]
    assert {each.actor.name for each in new} == {project.colleague}
    assert [each.kind for each in new].count("changes_requested") == 1
    said = {(each.text, each.path, each.line) for each in new if each.text}
    assert said == {("Not yet", None, None), ("Rename this", "app.py", 2)}


async def test_review_stands_on_its_lines_and_loses_no_comment(project, forge, pull_request):
    mark = "<!-- godotz review 1 -->"
    comments = [LineComment("app.py", 3, "Off by one"), LineComment("../gone.py", 7, "Misplaced")]
    await forge.add_review(pull_request.number, project.head("shared"), f"{mark}\n\nTwo things", comments)
    [(state, body, lines)] = [each for each in project.reviews(pull_request) if each[1].startswith(mark)]
    assert state.upper().startswith("COMMENT")
    assert lines == [("app.py", 3, "Off by one")]
    assert all(each in body for each in ("Two things", "gone.py, line 7", "Misplaced"))
    assert await forge.posted(pull_request, mark, (await forge.credential()).account)


async def test_failed_check_has_its_log_and_each_try_its_own_id(project, forge, pull_request):
    head = await forge.head(pull_request.number)
    assert await forge.failed_checks(head) == []
    project.fail_check(head.commit, "tests", "assert 1 == 2")
    [first] = await forge.failed_checks(head)
    assert first.name == "tests"
    assert "assert 1 == 2" in await forge.log_of(first)
    project.fail_check(head.commit, "tests", "assert 1 == 3")
    [second] = await forge.failed_checks(head)
    assert second.id != first.id
    assert "assert 1 == 3" in await forge.log_of(second)


async def test_fork_is_known_though_its_branch_has_the_name_of_ours(project, forge, pull_request):
    key = project.open_pull_request("shared", {"theirs.py": CODE}, project.stranger, fork=True)
    head = await forge.head(key.number)
    assert head.is_fork
    assert head.commit not in (project.head("shared"), project.head("main"))
    assert (await forge.open_pull_request(NewPullRequest("shared", "main", "Again", ""))).number == pull_request.number


async def test_pull_request_is_opened_once_then_closed_or_merged(project, forge):
    project.push("godotz/fix", {"fix.py": CODE}, project.bot)
    draft = await forge.open_pull_request(NewPullRequest("godotz/fix", "main", "Try it", "Why", is_draft=True))
    first = IssueKey(draft.number, is_pull_request=True)
    assert draft.url == (await forge.issue(first)).url
    assert (await forge.open_from("godotz/fix"), await forge.open_from("godotz/other")) == ([draft.number], [])
    await forge.close_pull_request(draft.number)
    assert await forge.open_from("godotz/fix") == []

    wanted = NewPullRequest("godotz/fix", "main", "Fix it", "Because")
    opened = await forge.open_pull_request(wanted)
    assert await forge.open_pull_request(wanted) == opened
    ours = sorted((each for each in project.pull_requests() if each.branch == "godotz/fix"), key=lambda each: each.key)
    assert [(each.body, each.is_draft, each.base) for each in ours] == [
        ("Why", True, "main"),
        ("Because", False, "main"),
    ]
    assert ours[1].title == "Fix it"

    second = IssueKey(opened.number, is_pull_request=True)
    project.merge(second)
    states = {each.key: each.state for each in await forge.changed_since(forge.api.now() - timedelta(minutes=5))}
    assert [states[first], states[second], (await forge.issue(second)).state] == ["closed", "merged", "merged"]
