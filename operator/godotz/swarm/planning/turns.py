"""Which items wait for their turn after which, because their files overlap.

Past a limit, more items take turns than need to, and never fewer. That keeps time and size linear.
"""

from collections import defaultdict

from godotz.swarm.planning.file_patterns import Pattern

_MOST_COMPARISONS = 200_000
_MOST_STEPS = 2_000_000
# They must fit into one payload of Temporal's, with the rest of a checkpoint.
_MOST_WAITS = 80_000

Files = dict[int, list[Pattern]]
"""By item, in the order in which the items are to run."""
Wider = dict[Pattern, list[Pattern]]
"""Of two patterns that overlap, one lists the other: a path lists the folders and globs that it falls under."""


def turns(files: Files) -> dict[int, list[int]]:
    """For each item the last ones before it that it overlaps with. Those have waited for the others."""
    patterns = _distinct(files)
    if sum(each.is_glob for each in patterns) * len(patterns) > _MOST_COMPARISONS:
        files = {item: [each.widened if each.is_glob else each for each in own] for item, own in files.items()}
        patterns = _distinct(files)
    wider = _wider(patterns)
    if sum(len(wider[each]) for own in files.values() for each in own) <= _MOST_STEPS:
        waits = _waits(files, wider)
        if sum(map(len, waits.values())) <= _MOST_WAITS:
            return waits
    return _one_at_a_time(files, wider)


def _distinct(files: Files) -> list[Pattern]:
    return list(dict.fromkeys(each for own in files.values() for each in own))


def _wider(patterns: list[Pattern]) -> Wider:
    globs = [each for each in patterns if each.is_glob]
    wider = {glob: list(filter(glob.overlaps, globs[:place])) for place, glob in enumerate(globs)}
    plain = [each for each in patterns if each not in wider]
    by_path = defaultdict(list)
    for each in plain:
        by_path[each.segments].append(each)
    for each in plain:
        above = (other for end in range(len(each.segments) + 1) for other in by_path.get(each.segments[:end], ()))
        wider[each] = [other for other in above if other != each] + list(filter(each.overlaps, globs))
    return wider


def _waits(files: Files, wider: Wider) -> dict[int, list[int]]:
    last: dict[Pattern, int] = {}
    within: dict[Pattern, list[int]] = defaultdict(list)  # the items that have fallen under it since its last
    waits = {}
    for item, own in files.items():
        before = {last[each] for pattern in own for each in (pattern, *wider[pattern]) if each in last}
        before.update(*(within.pop(pattern, ()) for pattern in own))
        for pattern in own:
            last[pattern] = item
            for each in wider[pattern]:
                within[each].append(item)
        if before:
            waits[item] = sorted(before)
    return waits


def _one_at_a_time(files: Files, wider: Wider) -> dict[int, list[int]]:
    """All items that overlaps connect, however indirectly."""
    parents = {pattern: pattern for pattern in wider}

    def root(pattern: Pattern) -> Pattern:
        while parents[pattern] != pattern:
            parents[pattern] = parents[parents[pattern]]
            pattern = parents[pattern]
        return pattern

    for first, *others in (*files.values(), *([pattern, *above] for pattern, above in wider.items())):
        for other in others:
            parents[root(other)] = root(first)
    return _waits({item: [root(own[0])] for item, own in files.items()}, {pattern: [] for pattern in wider})
