"""Seeded random Swarms with random results. Set GODOTZ_SEEDS to try more of them."""

import os
import random
from collections import Counter

import pytest
import yaml

from godotz.api.swarm import SwarmSpec
from godotz.swarm.payloads import Selection
from godotz.swarm.spec.most_tries import most_tries
from godotz.swarm.spec.validation import findings
from tests.support.in_process.interpreter import DONE, SKIP, each, failure, items, parsed, score

SEEDS = range(int(os.environ.get("GODOTZ_SEEDS", "6")))
BROKEN, INVALID = failure("CommandFailed"), failure("InvalidOutput")
WORKSPACE = {"git": {"url": "https://git.example/project.git"}}


def random_agent(rng, id_, earlier, script):
    """Adds what its activities are to answer to `script`."""
    role = rng.choice(["worker"] * 5 + ["orchestrator", "critic", "critic", "verifier", "arbiter"]) if earlier else None
    agent = {"id": id_, "role": role or rng.choice(["worker", "orchestrator"])}
    agent["deps"] = rng.sample(earlier, min(len(earlier), rng.randint(agent["role"] != "worker", 2)))
    results, selections = [DONE], [Selection()]
    if agent["role"] == "orchestrator":
        agent["outputs"], results = ["plan.json"], [items(rng.randint(0, 3))]
    elif agent["role"] != "worker":
        results = [score(1), score(1), score(0.5), score(0.1)]
    else:
        if rng.random() < 0.4:
            agent["cmd"] = "edit"
        if rng.random() < 0.3:
            agent["forEach"], selections = "input.list", [each(0), each(3), each(3, but=[1], needs=[(2, 0), (2, 1)])]
        if rng.random() < 0.25:
            agent["repeat"] = {"until": "input.done", "max": 2}
            script["untils"][id_] = [rng.random() < 0.6 for _ in range(6)]
    if rng.random() < 0.3:
        agent["when"], selections = "input.wanted", [*selections * 3, SKIP, SKIP, failure("ExpressionFailed")]
    agent |= {"retries": rng.choice([0, 0, 1]), "continueOnError": rng.random() < 0.5}
    script["selects"][id_] = [rng.choice(selections)]
    for task in (id_, *(f"{id_}[{item}]" for item in range(3))):
        script["replies"][task] = [BROKEN if rng.random() < 0.15 else rng.choice(results) for _ in range(6)]
    return agent


def random_swarm(seed):
    rng = random.Random(seed)
    while True:
        script, ids = {"replies": {}, "selects": {}, "untils": {}}, "abcdefg"[: rng.randint(3, 7)]
        agents = [random_agent(rng, id_, list(ids[:index]), script) for index, id_ in enumerate(ids)]
        spec = {"sandbox": "default", "workspace": WORKSPACE, "failFast": False, "maxRounds": 1, "agents": agents}
        try:
            if not list(findings(SwarmSpec.parse(spec), "job")):
                return yaml.safe_dump(spec), script
        except ValueError:
            continue


def with_attempts(seed):
    """One in which some agent has attempts, and others may escalate."""
    rng = random.Random(seed)
    while True:
        text, script = random_swarm(rng.random())
        spec = yaml.safe_load(text)
        for agent in spec["agents"]:
            agent |= {"escalate": "omp/strong"} if rng.random() < 0.5 else {}
            if agent["role"] in ("worker", "orchestrator"):
                agent["attempts"] = 2
                if list(findings(SwarmSpec.parse(spec), "job")):
                    del agent["attempts"]
        for task, replies in list(script["replies"].items()):
            result = next((reply for reply in replies if reply is not BROKEN), DONE)  # the last is what is adopted
            for name in (task, f"{task}~1", f"{task}~2"):
                chances = [INVALID if rng.random() < 0.1 else rng.choice(replies) for _ in replies]
                script["replies"][name] = [*chances, result]
        # Two subjects' attempts would share their reviewer's replies, in whatever order they ask.
        if sum("attempts" in agent for agent in spec["agents"]) == 1:
            return yaml.safe_dump(spec), script


def outcome(run):
    reason = run.finished().reason
    agents = {state.id: (state.phase, state.done, state.failed, state.skipped) for state in run.progress.agents}
    return reason == "Succeeded", agents, Counter(turn.task.path for turn in run.turns())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [random_swarm, with_attempts])
def test_run_ends_the_same_wherever_its_history_is_cut(swarms, make, seed):
    spec, script = make(seed)
    whole = swarms.start(spec, **script)
    has_succeeded, agents, tasks = outcome(whole)
    # These end a run at once, so what else has run by then is a matter of chance.
    if whole.describe().reason in ("AmbiguousItems", "NoWorkItems") or "planned nothing" in whole.describe().message:
        return
    assert {phase for phase, *_ in agents.values()} <= {"Succeeded", "Skipped", "Failed"}, spec
    assert set(tasks.values()) <= {1}, spec
    for agent, most in most_tries(parsed(spec), None).items():
        assert len(whole.turns(agent)) <= most.per_item * (most.items or 3), spec
    if not tasks:
        return
    place = random.Random(seed).randrange(len(tasks))
    task = whole.started[place]
    turn = whole.started[: place + 1].count(task)

    cut = swarms.start(spec, **script, hold=[f"{task}#{turn}"])
    cut.wait_for(task, turn)
    cut.fill_history()
    cut.release()

    assert outcome(cut) == (has_succeeded, agents, tasks), spec
