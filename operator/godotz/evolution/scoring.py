"""How a case is scored. A command or a judge is one more agent of the trial; the rest only compare text."""

import json
import re
import subprocess
import sys

from godotz.api.agent import Agent
from godotz.api.evaluation import Expectation
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.swarm.spec.evaluation import SCORER

_CHECK_SECONDS = 20
_SCORE = {
    "type": "object",
    "required": ["score"],
    "properties": {"score": {"type": "number", "minimum": 0, "maximum": 1}},
}
_JUDGING = 'You score the work of another agent from 0 to 1, by this rubric alone. Reply as {"score": 0.5}.\n\n'


def with_scorer(spec: SwarmSpec, subject: str, expect: Expectation) -> SwarmSpec:
    assert spec.evaluation
    agent = next((each for each in spec.agents if each.id == subject), None)
    if agent is None:
        raise StalledError("InvalidPatch", f"It would remove '{subject}', whose output the evaluation scores.")
    # As an orchestrator, it gets all of the output at once, and sends nothing back.
    scorer: Json = {"id": SCORER, "role": "orchestrator", "deps": [subject], "outputs": ["godotz-score.json"]}
    scorer |= {"inputs": [f"{subject}.outputs.{agent.output_names[0]}"]}
    if expect.judge:
        scorer |= {"model": spec.evaluation.judge_model, "prompt": _JUDGING + expect.judge, "schema": _SCORE}
    elif expect.cmd:
        # The files at the top, such as input.json, are not the agent's.
        check = f"find /inputs -mindepth 2 -type f | sort -V | xargs cat | (\n{expect.cmd}\n) >&2"
        scorer |= {"cmd": f"""if {check}; then s=1; else s=0; fi; echo "{{\\"score\\": $s}}" >godotz-score.json"""}
    else:
        return spec
    return spec.model_copy(update={"agents": [*spec.agents, Agent.parse(scorer)]})


def score(expect: Expectation, output: str) -> float:
    """`output` is the scorer's, where there is one."""
    if expect.judge or expect.cmd:
        return float(json.loads(output)["score"])
    if expect.exact is not None:
        return float(output.strip() == expect.exact.strip())
    if expect.contains is not None:
        return float(expect.contains in output)
    # A pattern can take for ever, and only a process can be stopped.
    request = json.dumps([expect.as_written(), output]).encode()
    try:
        ended = subprocess.run(
            [sys.executable, "-m", __name__], input=request, capture_output=True, timeout=_CHECK_SECONDS
        )
        return float(ended.stdout)
    except (subprocess.TimeoutExpired, ValueError):
        raise StalledError(
            "ScorerFailed", f"Its pattern gave no answer within {_CHECK_SECONDS} s. Simplify it."
        ) from None


def _matches(expect: Expectation, output: str) -> bool:
    if expect.regex:
        return bool(re.search(expect.regex, output))
    from godotz.common.json_schema import mismatch

    try:
        return not mismatch(json.loads(output), expect.schema_ or {})
    except (ValueError, RecursionError):
        return False


if __name__ == "__main__":
    written, text = json.load(sys.stdin)
    sys.stdout.write(str(int(_matches(Expectation.parse(written), text))))
