"""Searches for better prompts with gepa. It sees only the cases that are not held out, and spends only through runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from godotz.api.evaluation import Case
from godotz.api.values import Json

Prompts = dict[str, str]
"""By agent."""

ARCHIVE_VERSION = 1
_MINIBATCH = 3


class Tried(NamedTuple):
    score: float
    output: str
    check: str = ""
    """What a cmd scorer has printed."""


class Halt(BaseException):
    """Ends a search, with the error as its cause. gepa would swallow an ordinary exception, and go on."""


@dataclass
class Archive:
    """gepa's callback. Each candidate that has done better than its parent on a few cases, with its lineage."""

    candidates: list[Json] = field(default_factory=list)

    def on_valset_evaluated(self, event: Any) -> None:
        parents = [each for each in event["parent_ids"] if each is not None]
        entry = {"id": event["candidate_idx"], "parents": parents, "score": event["average_score"]}
        self.candidates.append(entry | {"prompts": event["candidate"]})

    @property
    def winner(self) -> Json | None:
        """None unless one has beaten the seed."""
        best = max(self.candidates, key=lambda each: each["score"], default=None)
        return best if best and best["id"] else None

    def log(self, message: str) -> None:
        """gepa's own log would repeat every prompt."""


@dataclass
class _Adapter:
    cases: Mapping[int, Case]
    try_out: Callable[[Prompts, list[int]], list[Tried]]
    propose_new_texts = None

    def evaluate(self, batch: list[int], candidate: Prompts, capture_traces: bool = False) -> Any:
        tried = self.try_out(candidate, batch)
        traces = list(zip(batch, tried, strict=True)) if capture_traces else None
        return EvaluationBatch([each.output for each in tried], [each.score for each in tried], traces)

    def make_reflective_dataset(self, candidate: Prompts, eval_batch: Any, components_to_update: list[str]) -> Any:
        examples = [
            {
                "Inputs": self.cases[case].input,
                "Generated Outputs": tried.output[:4000],
                "Feedback": f"Score {tried.score:g} of 1. Expected: {self.cases[case].expect.as_written()}",
            }
            | ({"Output of the check": tried.check[-2000:]} if tried.check else {})
            for case, tried in eval_batch.trajectories
        ]
        return dict.fromkeys(components_to_update, examples)


def search(
    seed: Prompts,
    cases: Sequence[Case],
    try_out: Callable[[Prompts, list[int]], list[Tried]],
    reflect: Callable[[Any], str],
    most_runs: int,
    archive: Archive,
) -> None:
    """Fills the archive, which so keeps what was found before a budget ran out."""
    visible = {index: case for index, case in enumerate(cases) if not case.held_out}
    options: Json = {
        "adapter": _Adapter(visible, try_out),
        "reflection_lm": reflect,
        "logger": archive,
        "callbacks": [archive],
    }
    optimize(
        seed,
        list(visible),
        reflection_minibatch_size=min(_MINIBATCH, len(visible)),
        max_metric_calls=most_runs,
        stop_callbacks=lambda gepa_state: any(each["score"] == 1 for each in archive.candidates),
        **options,
    )
