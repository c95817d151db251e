"""godotz as pip installs it today: from a wheel, with no lock file, no extra and nothing of the checkout."""

import shlex
import sys

import pytest
from hatchling.builders.wheel import WheelBuilder

from godotz.common.settings import cache_directory
from tests.support.paths import ROOT
from tests.support.stack import Shell, clean_environment

pytestmark = pytest.mark.timeout(900)


def environment_in(folder):
    """With a cache that has the servers, but no extra and no converted model."""
    cache = folder / "cache"
    cache.mkdir()
    for name in ("programs", "conda"):
        (cache_directory() / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(cache_directory() / name)
    inherited = clean_environment(folder / "home")
    environment = {name: value for name, value in inherited.items() if not name.startswith("PYTHON")}
    # Compiling every module takes longer than the rest of the install, and few of them are ever imported.
    return environment | {"GODOTZ_CACHE": str(cache), "PIP_COMPILE": "false"}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell = Shell(environment_in(folder), folder)
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    shell.run(sys.executable, "-m", "venv", "venv")
    shell.run(folder / "venv/bin/pip", "install", "--quiet", wheel)
    return folder / "venv"


@pytest.fixture
def user(venv, tmp_path):
    return Shell(environment_in(tmp_path), tmp_path, venv / "bin/python")


def packages_of(user):
    return user.run(user.python, "-m", "pip", "list", "--format=freeze").stdout


def test_base_install_has_no_litellm_and_validates_a_starter_with_listed_prices(user):
    user.omc("init", "agents", "--provider=anthropic")

    assert user.omc("validate", "agents").stdout == "Valid: 9 objects.\n"
    assert "litellm" not in packages_of(user)


@pytest.mark.parametrize(
    ("command", "variables", "extra", "package"),
    [
        ("gateway", {}, "gateway", "litellm=="),
        ("mutation evolve debate", {}, "evolve", "gepa"),
        ("memory code anything", {}, "codegraph", "graphifyy=="),
        ("operator", {"NATS_URL": "nats://127.0.0.1:1"}, "nats", "nats-py[nkeys]"),
        ("operator", {"GODOTZ_DATABASE_URL": "postgresql://127.0.0.1:1/audit"}, "postgres", "psycopg[binary]"),
    ],
)
def test_missing_extra_is_named_with_a_command_that_installs_its_packages(user, command, variables, extra, package):
    user.environment |= variables

    problem, _, fix = user.omc(*command.split(), status=1).stderr.partition("Run: ")

    assert f"extra '{extra}'" in problem
    python, *words = shlex.split(fix)
    assert [python, *words[:3]] == [str(user.python), "-m", "pip", "install"]
    assert any(word.startswith(package) for word in words)
    assert not any("godotz" in word for word in words)


def test_demo_fetches_its_extras_runs_a_real_model_and_leaves_nothing_behind(user, venv, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    user.environment |= {"TMPDIR": str(scratch), "ANTHROPIC_API_KEY": "not-to-be-used"}
    assert str(venv) in user.run(user.python, "-c", "import godotz; print(godotz.__file__)").stdout
    packages = packages_of(user)

    shown = user.run(venv / "bin/omc", "demo").stdout

    expected = ["omc demo --use-keys", "git push", "kill -9", "incident-1: Succeeded, $0.00", '| {"score": 1', "\n429 "]
    expected += ["Blocked", "Verified", "/handbook/issues/1", "| We keep backups for 30 days.", "You ask for changes"]
    expected += ["| We keep backups for 90 days."]
    expected += ["/handbook/pulls/2, which was merged", "omc spend --by pull-request", "omc init ~/agents"]
    positions = [shown.index(text) for text in expected]
    assert positions == sorted(positions)
    assert '"db-3"' in shown.partition("extractor/answer.json:")[2].partition("verifier/output.md:")[0]
    assert not list(scratch.glob("godotz-*"))
    assert packages_of(user) == packages
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/shop.py").write_text("def pay():\n    pass\n")
    assert user.omc("memory", "code", "where is pay", "--path=shop").stdout == "shop.py:1: function pay\n"
