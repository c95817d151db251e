"""Which files overlap, and how little it takes to say so."""

import json
import random
from dataclasses import asdict
from itertools import combinations

import pytest

from godotz.swarm.planning import turns as limits
from godotz.swarm.planning.file_patterns import patterns_in
from godotz.swarm.planning.turns import turns
from tests.unit.items.teams import BACK, FRONT, assigned

SPELLINGS = [
    *("src/app.py", "./src/app.py", "/workspace/src/app.py", "/src/app.py", "src\\app.py", "src//app.py"),
    *("SRC/App.py", "src/x/../app.py", " `src/app.py` ", "src/app.py:10-20", "src/app.py#L3", "src/app.py (new)"),
    *("file:///workspace/src/app.py", "README.md, src/app.py", "src/{app,lib}.py", "src/app.py::main"),
    *("src", "src/", ".", "/workspace", "*", "**", "src/*", "src/**", "src/*.py", "*.py", "**/*.py", "src/**/*.py"),
    *("**/app.py", "s?c/[a-c]pp.*", "*/app.py", "src/**.py"),
]


def overlap(one, other):
    forth, back = (turns({0: patterns_in(a), 1: patterns_in(b)}) for a, b in ((one, other), (other, one)))
    assert forth == back
    return forth == {1: [0]}


@pytest.mark.parametrize("written", SPELLINGS)
def test_file_is_found_however_it_is_spelt(written):
    assert overlap("src/app.py", written)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src/app.py", "src/app.pyi", False),
        ("src", "src2/app.py", False),
        ("src/a", "src/b", False),
        ("app.py", "src/app.py", False),
        ("src/*.py", "src/*.ts", False),
        ("src/*.py", "src/lib/a.py", False),
        ("src/**/*.py", "docs/", False),
        ("*.py", "README.md", False),
        ("src/{a,b}.py", "src/c.py", False),
        ("src/test_*.py", "src/lib_*.py", False),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/page.tsx", "app/", True),
        ("src/test_*", "src/*.py", True),
        ("**/*.py", "tests/", True),
        ("**/*.yml", ".github", True),
        ("my.pkg", "my.pkg/*.py", True),
        ("my.pkg", "my.pkg/", True),
        ("caf\u00e9.md", "cafe\u0301.md", True),
        ("a/" * 5000 + "x.py", "a/" * 5000 + "x.py", True),
        ("src/" + "{a,b}" * 50 + ".py", "src/" + "a" * 50 + ".py", True),
        ("*a" * 200 + "b", "a" * 400 + ".c", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_overlap_of(one, other, expected):
    assert overlap(one, other) is expected


@pytest.mark.parametrize("limit", [None, "_MOST_COMPARISONS", "_MOST_STEPS", "_MOST_WAITS"])
def test_items_that_overlap_are_always_in_turn_and_within_the_limits_no_others_wait(monkeypatch, limit):
    if limit:
        monkeypatch.setattr(limits, limit, 0)
    paths = ["a/x.py", "a/y.py", "a/y.ts", "a/b/x.py", "a/b", "a", "c/x.py", "c/z.md", "*.ts", "a/*.py", "c/**", "d.md"]
    rng = random.Random(0)
    for _ in range(100):
        files = {item: patterns_in(",".join(rng.sample(paths, rng.randint(1, 2)))) for item in range(8)}
        waits, earlier = turns(files), {}
        for item in files:
            earlier[item] = set(waits.get(item, ())).union(*(earlier[each] for each in waits.get(item, ())))
        for first, second in combinations(files, 2):
            if any(one.overlaps(other) for one in files[first] for other in files[second]):
                assert first in earlier[second]
            elif not limit:
                assert first not in waits.get(second, ())


@pytest.mark.parametrize(
    "files",
    [
        lambda n: "src/" if n % 2 else f"src/{n}.py",
        lambda n: [f"pkg{n % 5000}/*.py", f"pkg{n * 7 % 4999}/a.py", f"lib{n % 9}/b.py"],
    ],
    ids=["a folder and its files", "many globs"],
)
def test_longest_list_leaves_room_in_a_checkpoint(files):
    items = [{"agent": ("back", "front")[n % 2], "priority": n, "files": files(n)} for n in range(50_000)]

    assignment = assigned(items, BACK, FRONT)

    assert sum(map(len, assignment.turns)) >= 49_000
    assert len(json.dumps(asdict(assignment), separators=(",", ":"))) < 1_100_000
