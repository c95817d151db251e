import pytest

from godotz.files.loader import load
from godotz.files.review import review
from godotz.files.tree import Disk
from godotz.files.writer import to_yaml
from godotz.preview.differences import lines
from tests.unit.controllers.manifests import ONLY, route, swarm, table

HOSTS = [f"host-{number}.example:443" for number in range(20)]


def quotas(**usd):
    return [{"namespace": f"team-{name}", "budget": {"usd": each, "period": "1mo"}} for name, each in usd.items()]


@table(
    "field, before, after, shown",
    {
        "raised quota": ("quotas", quotas(a=1, b=5), quotas(a=1, b=8), ["quotas.team-b: 5 -> 8"]),
        "first quota": ("quotas", None, quotas(a=1), ["quotas.team-a: (none) -> 1 per 1mo"]),
        "keyed list": (
            "deployments",
            [{"model": "a/b", "rpm": 1}, {"model": "a/c"}],
            [{"model": "a/c"}, {"model": "a/b", "rpm": 2}],
            ["deployments.a/b.rpm: 1 -> 2", "deployments: the order becomes a/c, a/b"],
        ),
        "no key": ("d", [{"model": "m"}] * 2, [{"model": "m"}, {"model": "m", "rpm": 2}], ["d[1].rpm: (none) -> 2"]),
        "long list": ("network", {"allow": HOSTS}, {"allow": [*HOSTS, "x:1"]}, ['network.allow: + "x:1"']),
        "short list": ("deps", ["a"], ["b"], ['deps: ["a"] -> ["b"]']),
        "new mapping": ("budget", None, {"usd": 1}, ['budget: (none) -> {"usd": 1}']),
        "other type": ("input", {"a": [{"id": 1}]}, {"a": "b"}, ['input.a: [{"id": 1}] -> "b"']),
    },
)
def test_change_is_shown_value_by_value(field, before, after, shown):
    assert list(lines(field, before, after)) == shown


@pytest.mark.parametrize(("model", "warnings"), [({}, 0), ({"model": "omp/verifier"}, 1)])
def test_command_gets_a_warning_about_a_route_only_if_it_names_one(tmp_path, model, warnings):
    tests = {"id": "tests", "role": "verifier", "deps": ["only"], "cmd": "true"} | model
    (tmp_path / "a.yaml").write_text(
        to_yaml([route(), route("verifiers"), swarm(ONLY, tests, defaults=None, sandbox="default")])
    )
    loaded = load(Disk(), [str(tmp_path)])

    review(loaded)

    assert (loaded.problems, sum("no route here" in each.message for each in loaded.warnings)) == ([], warnings)
