"""Whether what was sampled levels off."""

import statistics
from collections import Counter
from typing import NamedTuple

SHORTEST_SECONDS = 900
"""In less time, caches and histories are still filling."""
KEPT = {
    "disk audit": "the audit trail, which is kept for good",
    "disk logs": "each is rotated at 20 MiB",
    "disk temporal": "the bundled Temporal keeps an ended workflow for a day",
    "disk etcd": "its log is cut after 100,000 writes",
    "disk redis": "the append-only file is rewritten at 64 MB",
    "disk cache/repositories": "removed after 7 days without use, or at 5 GiB",
    "disk cache/checkouts": "removed after 31 days without use, or at 20 GiB",
    "disk cache/workspaces": "removed after 31 days without use, or at 20 GiB",
    "memory temporal": "not godotz's own",
    "memory apiserver": "not godotz's own",
    "memory etcd": "not godotz's own",
    "redis receipt": "one for each call that was never settled, for 7 days",
}
"""What is reported and not judged, since its bound lies beyond the soak. Everything else must level off."""
_SHARE = 0.1
# What the number of runs under way at a moment can add.
_SLACK = {"memory": 10, "files": 15, "disk": 2, "redis": 8}
_SHORTEST_LIFE_SECONDS = 300


class Level(NamedTuple):
    name: str
    thirds: tuple[float, float, float]
    """The median of each."""
    seconds: float

    @property
    def why_kept(self):
        return KEPT.get(self.name.partition(",")[0], "")

    @property
    def grows(self):
        """The first third is for warming up."""
        _, middle, last = self.thirds
        return last - middle > max(_SHARE * middle, _SLACK[self.name.split()[0]])


def levels(samples):
    """Of each series over the whole soak. A restart would hide a leak, so also of each process's longest life."""
    for name in sorted({name for sample in samples for name in sample.values}):
        kind, subject = name.split()
        if kind in ("memory", "files"):
            yield from _level(name, [each for each in samples if name in each.values], name)
            [(pid, _)] = Counter(each.pids[subject] for each in samples if subject in each.pids).most_common(1)
            life = [each for each in samples if each.pids.get(subject) == pid]
            if life[-1].at - life[0].at >= _SHORTEST_LIFE_SECONDS:
                yield from _level(name, life, f"{name}, in one process")
        else:  # a folder or a family of keys that is absent has nothing in it
            yield from _level(name, [each for each in samples if any(n.startswith(kind) for n in each.values)], name)


def _level(name, samples, title):
    values = [each.values.get(name, 0) for each in samples]
    if third := len(values) // 3:
        parts = (values[:third], values[third:-third], values[-third:])
        yield Level(title, tuple(map(statistics.median, parts)), samples[-1].at - samples[0].at)
