"""`omc serve` on the test stack, and people to call it."""

import subprocess
import sys
import uuid
from contextlib import contextmanager
from typing import NamedTuple

import httpx
import pytest

from tests.support.cluster import manifest, unique
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


class Server(NamedTuple):
    url: str
    """With no slash at its end."""
    process: subprocess.Popen

    def client(self, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        options = {"timeout": 60, "verify": False} | options  # plain HTTP; loading the certificates is slow
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, **options)


@contextmanager
def serving(stack, *flags, **variables):
    """One replica. It has the administrator's kubeconfig and every backend's address, and must lend none of them."""
    environment = stack.shell(stack.home.root).environment | variables
    with running_server(environment, stack.home.log(f"serve-{uuid.uuid4().hex[:8]}"), *flags) as server:
        yield server


@contextmanager
def running_server(environment, log, *flags):
    command = [sys.executable, "-m", "godotz", "serve", "--listen=127.0.0.1:0", *flags]
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=file, text=True) as process,
    ):
        try:
            url = process.stdout.readline().strip()
            assert url, log.read_text()[-5000:]
            yield Server(url.rstrip("/"), process)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()[-5000:]


_servers = {}


@pytest.fixture(scope="session")
def server(stack):
    """Each module that imports this fixture gets its own copy of it, so they share the process here."""
    if stack in _servers:
        yield _servers[stack]
        return
    with serving(stack) as _servers[stack]:
        yield _servers[stack]


def account_token(cluster, name, role=None, namespace=None):
    """Of a new ServiceAccount, once its role in the namespace is in force. The namespace "*" is all of them."""
    home = cluster.namespace if namespace in (None, "*") else namespace
    accounts = f"/api/v1/namespaces/{home}/serviceaccounts"
    cluster.http.post(accounts, json={"metadata": {"name": name}}).raise_for_status()
    answer = cluster.http.post(f"{accounts}/{name}/token", json={"spec": {}}).raise_for_status()
    if role:
        binding = {
            "metadata": {"name": f"{home}-{name}"},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": home}],
        }
        scope = "clusterrolebindings" if namespace == "*" else f"namespaces/{home}/rolebindings"
        cluster.http.post(f"/apis/{RBAC}/v1/{scope}", json=binding).raise_for_status()
        as_account = {"Impersonate-User": f"system:serviceaccount:{home}:{name}"}
        eventually(lambda: cluster.http.get(cluster.path("Swarm", namespace=home), headers=as_account).is_success)
    return answer.json()["status"]["token"]


class Callers(NamedTuple):
    admin: str
    team: str
    viewer: str
    stranger: str
    """Of a team in another namespace."""
    strangers_namespace: str


@pytest.fixture
def callers(cluster):
    """Tokens. The team and the viewer are of `cluster.namespace`, as the ServiceAccounts `team` and `viewer`."""
    elsewhere = unique("other")
    cluster.apply(manifest("Namespace", elsewhere))
    yield Callers(
        account_token(cluster, "admin", "cluster-admin", "*"),
        account_token(cluster, "team", "godotz-team"),
        account_token(cluster, "viewer", "godotz-viewer"),
        account_token(cluster, "team", "godotz-team", elsewhere),
        elsewhere,
    )
    cluster.http.delete(f"/apis/{RBAC}/v1/clusterrolebindings/{cluster.namespace}-admin")
