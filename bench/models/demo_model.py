"""Whether the demo's model does the demo's tasks, beside the next smaller one. The demo's own verifiers judge."""

import yaml

from bench.measuring import REPEATS, Figure
from bench.models.runs import ended
from bench.models.serving import SMALL, SMALLER, served
from bench.runs import sign_sandbox, team_on_a_stack
from godotz.starter import pull_request_tour
from godotz.starter.tour import INCIDENT_SWARM
from tests.support.cluster import manifest, unique

_MOST_TOKENS = 160
_LABELLED = {
    "type": "IssueLabeled",
    "actor": "you",
    "number": 1,
    "isPullRequest": False,
    "title": pull_request_tour.ISSUE,
    "body": "",
    "author": "you",
    "labels": ["agent"],
    "url": "http://127.0.0.1:3000/you/handbook/issues/1",
    "label": "agent",
    "comment": "",
    "comments": [],
    "base": "",
    "head": "",
    "isFork": False,
    "check": {"name": "", "log": "", "url": ""},
}
_REVIEW = {"author": "you", "body": pull_request_tour.REVIEW, "path": "", "line": 0, "at": "2027-01-01T12:00:00Z"}
_REVIEWED = _LABELLED | {
    "type": "ChangesRequested",
    "number": 2,
    "isPullRequest": True,
    "url": "http://127.0.0.1:3000/you/handbook/pulls/2",
    "label": "",
    "comment": pull_request_tour.REVIEW,
    "comments": [_REVIEW | {"isNew": True}],
    "base": "main",
    "head": "5f0c1d7e9a3b42c8861fd2e07b94a6c3d18e20ab",
}


def demo_model(scratch):
    incident = yaml.safe_load(INCIDENT_SWARM)["spec"]
    _, fixer = yaml.safe_load_all(pull_request_tour.FIXER.format(api_version="", url="", label=""))
    fixing = [agent for agent in fixer["spec"]["agents"] if agent["id"] != "editor"]  # which needs the repository
    tasks = {
        "report": (incident["agents"], incident["input"]),
        "issue": (fixing, {"event": _LABELLED}),
        "review": (fixing, {"event": _REVIEWED}),
    }
    with team_on_a_stack(scratch) as (team, _, _):
        cluster, passes = team.cluster, {}
        sign_sandbox(cluster, scratch)
        for model in (SMALL, SMALLER):
            with served(model, cluster, scratch, _MOST_TOKENS) as alias:
                passes[model] = {name: _passes(cluster, alias, *task) for name, task in tasks.items()}
    for name, passed in passes[SMALL].items():
        work = f"the demo's {name} on {SMALL.name}, accepted with no revision"
        baseline = f"{passes[SMALLER][name]} of {REPEATS} on {SMALLER.name}"
        yield Figure(work, f"{passed} of {REPEATS}", "all", passed == REPEATS, baseline)


def _passes(cluster, alias, agents, run_input):
    swarm = unique("demo")
    spec = {"agents": agents, "sandbox": "default", "maxRounds": 0, "defaults": {"model": alias, "timeoutSeconds": 600}}
    cluster.apply(manifest("Swarm", swarm, spec))
    cluster.wait("Swarm", swarm)
    return sum(ended(cluster, swarm, input=run_input)["status"]["phase"] == "Succeeded" for _ in range(REPEATS))
