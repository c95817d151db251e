import logging
import shlex

import pytest
import typer
from typer.testing import CliRunner

from godotz.cli import connection, key
from godotz.cli.trust import commands as trust
from godotz.cli.trust import cosigning, signing, trust_root
from godotz.errors import GodotzError
from tests.support.in_process.reconciling import Operator
from tests.support.servers import redis_server
from tests.support.signers import Person


@pytest.fixture(scope="package")
def _redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="package")
def people(tmp_path_factory):
    directory = tmp_path_factory.mktemp("keys")
    return {name: Person(directory, name) for name in ("alice", "bob", "carol", "laptop")}


@pytest.fixture
def operator(_redis_url, people, tmp_path, caplog):
    async def nobody():
        return None

    with Operator(people).started(_redis_url, tmp_path / "store") as operator:
        operator.kube.user_name = nobody
        yield operator
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def omc(operator, people, monkeypatch):
    """Runs a command against the operator's cluster. `{bob.key}` is that person's key. Returns what it prints."""
    for module in (connection, cosigning, signing, trust_root):
        monkeypatch.setattr(module, "with_cluster", lambda action: operator.run(action(operator.kube)))

    app = typer.Typer(rich_markup_mode=None)
    app.add_typer(key.commands)
    app.add_typer(trust.commands)

    def run(line, status=0, stdin=""):
        words = shlex.split(line.format(**people))
        result = CliRunner().invoke(app, words, input=stdin)
        if not isinstance(result.exception, GodotzError | SystemExit | None):
            raise result.exception
        text = result.output + (result.exception.message if isinstance(result.exception, GodotzError) else "")
        assert result.exit_code == status, text
        operator.settle()
        run.stdout = result.stdout
        return text

    return run
