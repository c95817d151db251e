"""Whether `escalate` and `attempts` pay: how often the answer is right, and what that costs, on real models.

Each task is a case of an evaluation, so each run is a trial, and a model's code runs only in the sandbox.
"""

import os
from concurrent.futures import ThreadPoolExecutor

from bench.measuring import Figure
from bench.models.functions import TASKS
from bench.models.runs import ended
from bench.models.serving import LARGER, SMALL, served
from bench.runs import sign_sandbox, team_on_a_stack
from godotz.common.intervals import Sample, cost_per_accepted, mean, proportion
from tests.support.cluster import condition, manifest, unique

_MOST_TOKENS = 96
# Attempts that are all alike could not help. Every way uses the same temperature.
_TEMPERATURE = 0.7
_AT_ONCE = 2
_PROMPT = "Write this Python function. Reply with only its code, with no comments or examples."
# It reads the reply on its input, and the calls with their values from its argument.
_CHECKER = """
import ast, re, sys
reply = sys.stdin.read()
code = re.search(r"```\\w*\\n(.*?)(```|$)", reply, re.DOTALL)
names = {}
try:
    exec(code[1] if code else reply, names)
    for call, value in ast.literal_eval(sys.argv[1]):
        got = eval(call, names)
        assert got == value, f"{call} must be {value!r}, and is {got!r}"
except Exception as error:
    sys.exit(f"{type(error).__name__}: {error}")
"""
# The feedback quotes the command, so the program is in a variable, as a project's tests would be in a file.
_CHECK = 'timeout 30 python3 -c "$CHECKER"'


def tries(scratch):
    """`TASKS=5` runs only the first five, and `WAYS=escalate,attempts` only the ways with those words."""
    tasks = TASKS[: int(os.environ.get("TASKS", len(TASKS)))]
    with (
        team_on_a_stack(scratch) as (team, _, _),
        served(SMALL, team.cluster, scratch, _MOST_TOKENS, temperature=_TEMPERATURE) as cheap,
        served(LARGER, team.cluster, scratch, _MOST_TOKENS, temperature=_TEMPERATURE) as dear,
    ):
        sign_sandbox(team.cluster, scratch, toolchain=["python=3.12"])
        ways = {
            "cheap alone": _swarm(tasks, {"model": cheap}),
            "dear alone": _swarm(tasks, {"model": dear}),
            "cheap, revised once by itself": _swarm(tasks, {"model": cheap}, revisions=1),
            "`escalate`": _swarm(tasks, {"model": cheap, "escalate": dear}, revisions=1),
            "`attempts: 3`": _swarm(tasks, {"model": cheap, "attempts": 3}, revisions=0),
        }
        words = os.environ.get("WAYS", "").split(",")
        for way, spec in ways.items():
            if any(word in way for word in words):
                yield from _figures(way, _trials(team.cluster, spec))


def _swarm(tasks, coder, revisions=None):
    """Without `revisions` it has no verifier."""
    verifier = {"id": "verifier", "deps": ["coder"], "cmd": f'{_CHECK} "$EXAMPLE" < /inputs/coder/output.md'}
    cases = [
        {
            "input": {"function": f"def {task.signature}: returns {task.returns}."},
            "env": {"EXAMPLE": repr(task.checks[:1]), "CHECKS": repr(task.checks)},
            "expect": {"cmd": f'{_CHECK} "$CHECKS"'},
        }
        for task in tasks
    ]
    return {
        "agents": [{"id": "coder", "prompt": _PROMPT} | coder, *([] if revisions is None else [verifier])],
        "sandbox": "default",
        "env": {"CHECKER": _CHECKER},
        "maxRounds": revisions or 0,
        "defaults": {"timeoutSeconds": 900},
        "evaluation": {"agent": "coder", "cases": cases},
    }


def _trials(cluster, spec):
    """Each case's score and its cost, in millionths of a dollar."""
    swarm = unique("functions")
    cluster.apply(manifest("Swarm", swarm, spec))
    cluster.wait("Swarm", swarm)

    def trial(case):
        run = ended(cluster, swarm, trial={"case": case})
        assert "score" in run["status"], condition(run, "Succeeded")
        return run["status"]["score"], run["status"]["costUSD"] * 1e6

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(trial, range(len(spec["evaluation"]["cases"]))))


def _figures(way, results):
    scores, costs = zip(*results, strict=True)
    right = f"{sum(scores):.0f} of {len(scores)}, {_shown(proportion(sum(scores), len(scores)), '.0%')}"
    yield Figure(f"{way}: right answers", right)
    yield Figure(f"{way}: millionths of a dollar for each task", _shown(mean(costs), ".0f"))
    for_each_right = cost_per_accepted(Sample.of((1, score, cost) for score, cost in results))
    yield Figure(f"{way}: millionths of a dollar for each right answer", _shown(for_each_right, ".0f"))


def _shown(interval, form):
    if interval is None or interval.low is None:
        return "too few to tell"
    return f"{interval.value:{form}} ({interval.low:{form}} to {interval.high:{form}})"
