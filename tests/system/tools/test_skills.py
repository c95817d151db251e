"""Skills on the whole stack."""

from tests.support.cluster import manifest
from tests.support.tools import calling
from tests.unit.skills.manifests import instructions


def results(request):
    return [message["content"] for message in request.body["messages"] if message["role"] == "tool"]


def test_imported_skill_and_one_from_git_are_read_when_chosen_and_their_scripts_run(
    team, cluster, route, tools, repository, shell
):
    files = {"bin/SKILL.md": instructions("bin", "Counts.", "Run count."), "bin/scripts/count": "#!/bin/sh\necho 42"}
    repository.push(files | {"style/SKILL.md": instructions()})
    (shell.directory / "skills.yaml").write_text(shell.omc("import", "skills", repository.directory / "bin").stdout)
    shell.run("kubectl", "apply", "--server-side", "-n", team.namespace, "-f", "skills.yaml")
    script = "/opt/agent/skills/bin/scripts/count"
    scripts = {
        "reader": calling(("read_skill", {"name": "style"})),
        "runner": calling(("shell", {"command": f"echo > {script}; {script}"})),
    }
    route.script = lambda request: scripts[request.system.split()[0]](request)
    agents = [
        {"id": "reader", "skills": ["style", "bin"]},
        {"id": "runner", "skills": ["b*"], "tools": ["shell"]},
        {"id": "command", "skills": ["bin"], "cmd": script},
    ]

    team.start(route, agents, sandbox=tools.sandbox)
    cluster.apply(manifest("Skill", "style", {"git": {"url": str(repository.origin), "path": "style"}}))

    team.ended()
    first, last = (request for request in route.requests if request.system.startswith("reader"))
    assert first.system.endswith("\n- style: How we indent.\n- bin: Counts.")
    assert ("With tabs" in str(first.body), results(last)) == (False, [instructions()])
    assert "Read-only" in team.output("runner")
    assert team.output("runner").endswith(team.output("command"))
    assert team.output("command") == "42\n"
