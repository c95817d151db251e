"""From a label on a real Gitea, through its webhook, to the agent's first model call."""

import time

from bench.measuring import Figure, in_turns
from bench.runs import run, sign_sandbox, team_on_a_stack
from tests.support.coding_agents.programs import fetch_harness
from tests.support.forges.gitea import Project, serving
from tests.support.waiting import eventually

FILES = {f"src/{number}.txt": f"line of file {number}\n" * 50 for number in range(100)}
AGENTS = {
    "a built-in agent": {"id": "built-in", "tools": ["edit"]},
    "Claude Code": {"id": "claude", "harness": "claude-code"},
}


def label(scratch):
    fetch_harness("claude-code")
    with team_on_a_stack(scratch) as (team, stack, _), serving(scratch / "gitea") as server:
        sign_sandbox(team.cluster, scratch)
        project = Project(server, private=True)
        project.push("main", FILES)
        project.connect(team.cluster, stack)
        for name, agent in AGENTS.items():
            seconds, floor = _to_first_call(team, project, agent)
            work = f"a label to the first model call of {name}"
            yield Figure.within(work, seconds, 3, "a SwarmRun that is created by hand", floor)


def _to_first_call(team, project, agent):
    cluster, route, swarm, arrivals = team.cluster, team.route(), agent["id"], []
    route.script = lambda _: arrivals.append(time.monotonic()) or "Done."
    trigger = {"events": [{"type": "IssueLabeled", "label": swarm}]}
    team.start(route, [agent], name=swarm, input=None, workspace={"repository": "app"}, trigger=trigger)
    cluster.wait("Swarm", swarm)

    def labelled():
        issue = project.open_issue("It is broken")
        time.sleep(1)  # as a person would, and Gitea's own work on the issue is over
        arrivals.clear()
        began = time.monotonic()
        project.label(issue, swarm)
        eventually(lambda: arrivals)
        eventually(lambda: any("has finished" in body for _, body in project.comments(issue)))
        return arrivals[0] - began

    def by_hand():
        arrivals.clear()
        began = time.monotonic()
        run(team, swarm)
        return arrivals[0] - began

    labelled()  # which clones the repository
    return in_turns(labelled, by_hand)
