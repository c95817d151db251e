"""The order for a departure that docs/people.md gives, on the whole stack."""

import json
import threading

from tests.support.cluster import manifest, unique
from tests.support.signers import Person, set_trust
from tests.support.tools import calling
from tests.support.waiting import PATIENCE, eventually


def test_signer_leaves_and_a_key_is_rotated_while_a_sandboxed_run_goes_on(
    team, cluster, provider, shell, repository, alice, gate, tmp_path
):
    bob, carol = Person(tmp_path, "bob"), Person(tmp_path, "carol")
    route, name = provider.endpoint(), unique("ours")
    route.alias = f"omp/{name}"
    set_trust(cluster, alice.line, bob.line)
    shell.omc("trust", "set", "--threshold", "2")

    def by_both(kind, name, **spec):
        return alice.sign(bob.sign(manifest(kind, name, {"serial": 1} | spec)))

    cluster.apply(by_both("SecurityGate", "default", signedKinds=["ModelRoute"]))
    cluster.wait("SecurityGate", "default")
    cluster.delete("SecurityGate", "default")
    cluster.apply(by_both("ModelRoute", name, deployments=[team.deployment(route)]))
    key = manifest("VirtualKey", "ours", {"budget": {"usd": 1}}, team.namespace)
    repository.follow()
    repository.sync({"sandbox.yaml": [by_both("Sandbox", name)], "key.yaml": [key]})
    has_left = threading.Event()
    script = calling(("shell", {"command": "echo done"}))
    route.script = lambda request: has_left.wait(PATIENCE) and script(request)
    team.start(route, [{"id": "only", "tools": ["shell"]}], sandbox=name, virtualKey="ours")
    eventually(lambda: route.requests)

    def lapses():
        listed = json.loads(shell.omc("trust", "remove", "bob", "--dry-run", "-o", "json").stdout)["lapses"]
        return [each["kind"] for each in listed]

    try:
        shell.omc("trust", "add", "carol", carol.public_file)
        assert lapses() == ["ModelRoute", "Sandbox", "SecurityGate", "SwarmRun"]
        shell.omc("trust", "re-sign", repository.directory, "--without", "bob", "--key", carol.key)
        repository.sync({})
        eventually(lambda: lapses() == [])
        shell.omc("trust", "remove", "bob")
        eventually(lambda: cluster.wait("Sandbox", name)["status"]["signers"] == ["alice", "carol"])

        old = cluster.secret("ours")["OPENAI_API_KEY"]
        shell.omc("key", "rotate", "ours", "-n", team.namespace, "--overlap", "0")
        assert team.chat(old, route.alias).status_code == 401
    finally:
        has_left.set()

    cost = team.ended()["status"]["costUSD"]
    new = cluster.secret("ours")["OPENAI_API_KEY"]
    repository.sync({})
    assert (cluster.names("SwarmRun"), cluster.secret("ours")["OPENAI_API_KEY"]) == (["job-1"], new)
    eventually(lambda: team.spent("ours") == cost)

    shell.omc("trust", "remove", "carol")
    cluster.wait("ModelRoute", name, "Unsigned")
    refusal = team.chat(new, route.alias)
    assert (refusal.status_code, "has lost its signature" in refusal.text) == (404, True)
    cluster.delete("GitSource", repository.name)
