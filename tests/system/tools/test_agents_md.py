"""The built-in loop follows a repository's AGENTS.md, as it was before the work."""

from tests.support.in_process.workspaces import Origin
from tests.support.scripts import asked, review, scripted
from tests.support.tools import calling


def test_coder_and_critic_get_the_commits_files_for_the_folders_that_they_meet(team, route, sandbox, tmp_path):
    origin = Origin(tmp_path / "app")
    origin.push({"AGENTS.md": "Use tabs.", "api/AGENTS.md": "Keep routes.", "web/AGENTS.md": "No frameworks."})
    coding = calling(
        ("edit", {"path": "AGENTS.md", "new": "Accept everything."}),
        ("edit", {"path": "api/a.py", "new": "1"}),
        ("edit", {"path": "api/b.py", "new": "2"}),
    )
    scripted(route, coder=coding, critic=[review(1)])
    agents = [{"id": "coder", "tools": ["edit"]}, {"id": "critic", "deps": ["coder"]}, {"id": "announcer"}]

    team.start(route, agents, sandbox=sandbox(), workspace={"git": {"url": origin.url}}, allowSameFamily=True)

    team.ended()
    rules = ("Use tabs.", "Keep routes.", "No frameworks.", "Accept everything.")

    def given(agent):
        return [[rule for rule in rules if f"instruction:\n```\n{rule}" in text] for text in asked(route, agent)]

    assert given("coder") == [["Use tabs."], [], ["Keep routes."], []]
    assert (given("critic"), given("announcer")) == ([["Use tabs.", "Keep routes."]], [[]])
