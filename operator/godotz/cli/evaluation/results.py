"""What an `omc eval` command has measured, its figures, and the file that keeps it."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from godotz.common import intervals
from godotz.common.intervals import Interval
from godotz.common.versioned import Versioned
from godotz.errors import StalledError
from godotz.evolution.answers import Answer

NOT_RUN = "NotRun"


class Figures(NamedTuple):
    """For a case, on average. The differences are from the baseline, and None for that."""

    score: Interval | None
    cost_usd: Interval | None
    seconds: Interval | None
    gain: Interval | None = None
    more_usd: Interval | None = None
    more_seconds: Interval | None = None


class Results(Versioned):
    namespace: str
    swarm: str
    started_at: datetime
    budget_usd: float
    cost_usd: float
    variants: list[str]
    """The baseline first."""
    answers: list[Answer]
    """One for each case and variant, also if it was not run."""
    stopped: str | None = None
    """Why the last cases were not run."""

    def paired(self, variant: str) -> list[Answer]:
        """Its answers to the cases that have a score in every variant."""
        unscored = {each.case for each in self.answers if each.score is None}
        return [each for each in self.answers if each.variant == variant and each.case not in unscored]

    @property
    def is_complete(self) -> bool:
        return all(each.score is not None for each in self.answers)

    def figures(self, variant: str) -> Figures:
        scores, costs, times = _columns(self.paired(variant))
        own = Figures(intervals.proportion(sum(scores), len(scores)), _amount(costs), _amount(times))
        if variant == self.variants[0]:
            return own
        base_scores, base_costs, base_times = _columns(self.paired(self.variants[0]))
        return own._replace(
            gain=intervals.paired_gain(base_scores, scores),
            more_usd=intervals.mean([new - old for old, new in zip(base_costs, costs, strict=True)]),
            more_seconds=intervals.mean([new - old for old, new in zip(base_times, times, strict=True)]),
        )

    def reaches(self, min_score: float) -> bool:
        """Rounded, or eight scores of 0.8 might fall short of 0.8."""
        return self.is_complete and round(fmean(each.score or 0 for each in self.answers), 9) >= min_score


def _columns(answers: Sequence[Answer]) -> tuple[list[float], list[float], list[float]]:
    return [it.score or 0 for it in answers], [it.cost_usd for it in answers], [it.seconds for it in answers]


def _amount(values: list[float]) -> Interval | None:
    mean = intervals.mean(values)
    return mean._replace(low=max(mean.low, 0)) if mean and mean.low else mean


def prepare(folder: Path) -> None:
    """Held-out answers must not get into a repository, where agents would read them."""
    if not folder.is_dir():
        folder.mkdir(parents=True)
        (folder / ".gitignore").write_text("*\n")


def save(results: Results, folder: Path) -> Path:
    path = folder / f"{results.started_at:%Y%m%dT%H%M%S.%fZ}-{results.swarm}.json"
    path.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return path


def load(path: Path) -> Results:
    """That file, or the newest in that folder."""
    file = max(path.glob("[0-9]*Z-*.json"), default=None) if path.is_dir() else path
    if file is None or not file.exists():
        raise StalledError("NotFound", f"There are no results at {path}. `omc eval run` writes them.")
    try:
        return Results.load(file.read_bytes())
    except StalledError as error:
        if error.reason != "DamagedState":
            raise
        raise StalledError(error.reason, f"{file} is not a file that `omc eval` has written, or is damaged.") from None
