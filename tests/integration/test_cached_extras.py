"""Fetching an extra with the real installers, for a godotz whose extra `nats` is one small package in a folder."""

import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from godotz.common import binaries
from godotz.common.extras import Extra
from godotz.errors import StalledError, UnavailableError
from godotz.local import cached_extras
from godotz.local.home import StackFile
from tests.support.servers import quiet_port


def metadata(name, version, *requirements):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requirements), ""])


def publish(index, name, version, *requirements):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = {version}")
        wheel.writestr(f"{info}/METADATA", metadata(name, version, *requirements))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def pretend_installed(site, name, version, *requirements):
    info = site / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(metadata(name, version, *requirements))


def versions_seen_by_a_component():
    script = "import courier, envelope; print(courier.VERSION, envelope.VERSION)"
    environment = cached_extras.environment([Extra.NATS])
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    pretend_installed(site, "godotz", 1, "envelope<2", "courier==1; extra == 'nats'")
    monkeypatch.syspath_prepend(site)
    return site


@pytest.fixture
def index(site, tmp_path, monkeypatch):
    index = tmp_path / "index"
    index.mkdir()
    publish(index, "courier", 1, "envelope")
    publish(index, "envelope", 1)
    publish(index, "envelope", 2)
    settings = tmp_path / "pip.conf"
    settings.write_text(f"[global]\nno-index = true\nfind-links = {index}\nuser = true\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setenv("GODOTZ_CACHE", str(tmp_path / "cache"))
    return index


def test_extra_comes_from_the_users_index_within_godotzs_bounds_and_leaves_the_environment_alone(index):
    cached_extras.fetch(Extra.NATS)

    assert versions_seen_by_a_component() == ["1", "1"]
    assert not Extra.NATS.is_installed


def test_extra_stays_within_the_bounds_of_temporals_sdk(index, site):
    publish(index, "envelope", 1.5)
    pretend_installed(site, "temporalio", 1, "envelope<1.5")

    cached_extras.fetch(Extra.NATS)

    assert versions_seen_by_a_component() == ["1", "1"]


def test_worker_can_call_remote_agents():
    assert Extra.SERVE in cached_extras.by_process(StackFile())["worker"]


def test_environment_without_pip_fetches_with_uv(request, monkeypatch):
    monkeypatch.setenv("PATH", str(binaries.PYTHON.install()), prepend=os.pathsep)
    index = request.getfixturevalue("index")  # after uv is found, since it moves the cache
    settings = index / "uv.toml"
    settings.write_text(f"no-index = true\nfind-links = ['{index}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    monkeypatch.setitem(sys.modules, "pip", None)

    cached_extras.fetch(Extra.NATS)

    assert versions_seen_by_a_component() == ["1", "1"]
    assert Extra.NATS.install_command.startswith("uv pip install --python")


def test_fetches_at_the_same_time_all_succeed_and_a_later_one_needs_no_index(index):
    with ThreadPoolExecutor() as pool:
        list(pool.map(cached_extras.fetch, [Extra.NATS] * 3))
    index.rename(index.with_name("gone"))

    cached_extras.fetch(Extra.NATS)

    assert versions_seen_by_a_component() == ["1", "1"]


def test_fetch_that_cannot_reach_the_index_says_so_and_the_next_starts_afresh(index, tmp_path, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("PIP_CONFIG_FILE", os.devnull)
        offline.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{quiet_port()}/simple")
        offline.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        offline.setenv("PIP_RETRIES", "0")
        with pytest.raises(UnavailableError, match=r"(?s)extra 'nats'.*Check the network.*pip install courier==1"):
            cached_extras.fetch(Extra.NATS)
    (scratch,) = tmp_path.glob("cache/extras/*.partial")
    (scratch / "packages").mkdir()
    (scratch / "packages/courier.py").write_text("half of a fi")

    cached_extras.fetch(Extra.NATS)

    assert versions_seen_by_a_component() == ["1", "1"]


def test_installed_extra_is_not_fetched(index, site, tmp_path):
    pretend_installed(site, "courier", 1)

    cached_extras.fetch(Extra.NATS)

    assert not (tmp_path / "cache").exists()
    assert cached_extras.environment([Extra.NATS]) == {}


def test_another_version_than_the_pinned_one_counts_as_missing(site):
    pretend_installed(site, "courier", 2)

    with pytest.raises(StalledError, match=r"extra 'nats', which is not installed. Run: .* pip install courier==1$"):
        Extra.NATS.require()
