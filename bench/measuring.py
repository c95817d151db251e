import os
import statistics
import time
from contextlib import contextmanager
from typing import NamedTuple

REPEATS = int(os.environ.get("REPEATS", 5))


class Figure(NamedTuple):
    work: str
    measured: str
    target: str = ""
    is_met: bool = True
    baseline: str = ""

    @classmethod
    def within(cls, work, seconds, target, baseline, floor):
        return cls(work, f"{seconds:.3g} s", f"{target} s", seconds < target, f"{floor:.3g} s, {baseline}")

    @classmethod
    def times(cls, work, seconds, factor, baseline, floor):
        measured = f"{seconds:.3g} s, {seconds / floor:.2f} times"
        return cls(work, measured, f"{factor} times", seconds <= factor * floor, f"{floor:.3g} s, {baseline}")


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def median(measure, repeats=REPEATS):
    return statistics.median(measure() for _ in range(repeats))


def in_turns(ours, theirs, repeats=REPEATS):
    """The medians of both, so that a slow minute of the machine hits both."""
    return tuple(map(statistics.median, zip(*((ours(), theirs()) for _ in range(repeats)), strict=True)))


def p99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


@contextmanager
def running(stack):
    stack.up()
    try:
        yield stack
    finally:
        stack.down()
