"""`escalate` and `attempts` on the whole stack."""

import itertools
import json

from tests.support.coding_agents.scripts import ACP_AGENT, in_turn, told
from tests.support.coding_agents.scripts import shell as command
from tests.support.scripts import asked, review, scripted
from tests.support.stand_ins.provider import Answer


def test_invalid_output_and_failed_verifier_each_move_their_item_to_the_other_route(team, route):
    strong = team.route()
    scripted(strong, solver=['{"sum": 4}'])
    cheap = {"easy": '{"sum": 4}', "hard": '{"sum": 5}', "odd": "four, I think"}
    scripted(route, solver=lambda request: next(reply for name, reply in cheap.items() if name in request.user))
    solver = {"id": "solver", "forEach": json.dumps([*cheap]), "outputs": ["answer.json"], "escalate": strong.alias}
    verifier = {"id": "verifier", "deps": ["solver"], "prompt": None, "schema": {"const": {"sum": 4}}}

    team.start(route, [solver, verifier])

    team.ended()
    assert len(route.requests) == 3
    assert [("odd" in text, "hard" in text) for text in asked(strong, "solver")] == [(True, False), (False, True)]
    assert team.agents()["solver"]["escalated"] == 2
    assert "Not accepted by verifier" in asked(strong, "solver")[1]
    assert "Your earlier" not in asked(strong, "solver")[1]


def test_key_must_list_the_route_to_escalate_to(team, cluster, route):
    strong = team.route()
    team.key("narrow", models=[route.alias])

    team.start(route, [{"id": "solver", "escalate": strong.alias}], virtualKey="narrow")

    cluster.wait("Swarm", "job", "ModelNotAllowed")


def test_best_attempt_goes_on_past_the_cache_and_a_crash_and_each_is_reviewed_once(team, stack, shell, tmp_path):
    team.key()
    route = team.route(spec={"cacheTTL": "1h"})
    drafts = iter(["a poor draft", "a fine draft", "a fair draft"])
    scores = {"poor": 0.1, "fine": 0.9, "fair": 0.8}
    scripted(
        route,
        writer=lambda _: next(drafts),
        critic=lambda request: review(next(score for word, score in scores.items() if f"a {word}" in request.user)),
    )
    agents = [
        {"id": "writer", "attempts": 3, "maxConcurrency": 1},
        {"id": "critic", "deps": ["writer"]},
        {"id": "next", "deps": ["writer"]},
    ]

    def omc_swarm(*arguments):
        return shell.omc("swarm", *arguments, "-n", team.namespace).stdout

    with route.holding(lambda request: request.system == "critic"):
        team.start(route, agents, allowSameFamily=True)
        route.wait_for(6)
        stack.kill("worker")

    team.ended()
    assert [text.count(" draft") for text in asked(route, "critic")] == [1, 1, 1]
    assert [("a fine draft" in text, text.count(" draft")) for text in asked(route, "next")] == [(True, 1)]
    for agent in json.loads(omc_swarm("run", "job", "--dry-run", "-o", "json"))["agents"]:
        assert len(asked(route, agent["id"])) <= agent["mostTries"]
    omc_swarm("outputs", "job-1", "--to", "kept")
    assert [path.read_text().strip() for path in tmp_path.glob("kept/*/writer/*")] == ["a fine draft"]
    log, chosen = omc_swarm("logs", "job-1"), team.agents()["writer"]["chosenAttempt"]
    assert all(text in log for text in ("a poor draft", "rejected (critic 0.1)", f"{chosen} was chosen (critic 0.9)"))
    assert f"chose attempt {chosen} of 3" in omc_swarm("status", "job-1")


def test_coding_agents_attempts_are_tested_apart_and_the_best_is_revised_on_the_other_route(
    team, route, sandbox, repository
):
    numbers = itertools.count(1)

    def script(request):
        if request.system == "critic":
            return review(1 if "polished" in request.user else 0.5 if "3.txt" in request.user else 0.4)
        is_first = not any(message["role"] == "assistant" for message in request.body["messages"])
        return command(f"echo done > {next(numbers)}.txt") if is_first else "Done."

    route.script = script
    strong = team.route(model="openai/glm-5.2")
    strong.script = in_turn(command('for f in ?.txt; do echo polished >> "$f"; done'), "Polished.")
    repository.push({"README.md": "Hello\n"})
    agents = [
        {"id": "coder", "harness": "acp", "cmd": ACP_AGENT, "attempts": 3, "escalate": strong.alias},
        {"id": "tests", "role": "verifier", "deps": ["coder"], "cmd": "test ! -e 1.txt && test $(ls | wc -l) = 2"},
        {"id": "critic", "deps": ["coder"], "allowSameFamily": True},
    ]

    team.start(route, agents, sandbox=sandbox(), workspace={"git": {"url": str(repository.origin)}}, deliver={})

    branch = team.ended(timeout=120)["status"]["branch"]
    git = ("--git-dir", repository.origin)
    assert repository.git(*git, "ls-tree", "--name-only", branch).split() == ["3.txt", "README.md"]
    assert repository.git(*git, "show", f"{branch}:3.txt").split() == ["done", "polished"]
    assert (len(asked(route, "critic")), "more salt" in told(strong.requests[0])) == (3, True)


def test_attempts_of_a_child_swarm_are_checked_by_item_and_a_retry_pays_for_none_again(
    team, cluster, route, sandbox, shell
):
    answers = iter(["wrong", "right"])
    scripted(route, helper=lambda _: next(answers), next=[Answer("No.", status=400), "done"])
    cluster.apply(team.swarm(route, [{"id": "helper"}], name="child", input=None))
    agents = [
        {"id": "solver", "swarm": "child", "forEach": '["right"]', "attempts": 2},
        {"id": "verifier", "deps": ["solver"], "cmd": "echo {{outputs.solver}} | grep {{item}}"},
        {"id": "next", "deps": ["solver"]},
    ]
    team.start(route, agents, sandbox=sandbox())
    assert team.failure()[0] == "ProviderError"

    retry = json.loads(shell.omc("swarm", "retry", "job-1", "-n", team.namespace, "-o", "json").stdout)

    team.ended(name=retry["run"])
    assert len(asked(route, "helper")) == 2
    assert [("right" in text, "wrong" in text) for text in asked(route, "next")] == [(True, False)] * 2
