import pytest

from tests.support.in_process.reconciling import Operator
from tests.support.servers import redis_server
from tests.support.signers import Person


@pytest.fixture(scope="package")
def _redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def operator(_redis_url, tmp_path):
    with Operator({"alice": Person(tmp_path, "alice")}).started(_redis_url, tmp_path / "store") as operator:
        yield operator
