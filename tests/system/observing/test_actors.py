"""Administrative acts in the audit trail, with the real API server to vouch for their actors."""

import asyncio
import json

import pytest
import yaml

from godotz.api.base import Ref
from godotz.audit import marks
from godotz.clients.kube import Kube
from tests.support.cluster import manifest
from tests.support.signers import Person
from tests.support.waiting import eventually

AS_BOB = ("--as=bob", "--as-group=system:masters")


@pytest.fixture
def me(shell):
    return json.loads(shell.kubectl("auth", "whoami", "-o", "json").stdout)["status"]["userInfo"]["username"]


def told(team, kind, subject, namespace=None):
    return [(it["outcome"], it["actor"]) for it in team.audited(kind, namespace) if it["subject"] == subject]


def marked(shell, ref, patch):
    async def write():
        async with Kube.connect(shell.environment["KUBECONFIG"]) as kube:
            return await marks.merge(kube, ref, patch)

    return asyncio.run(write())


def test_marks_refuse_no_plain_write_and_credit_nobody_else(team, cluster, shell, me):
    def as_bob(*arguments, **options):
        return shell.kubectl(*AS_BOB, "-n", team.namespace, *arguments, **options)

    team.key("k")
    ref = Ref("VirtualKey", team.namespace, "k")
    exported = marked(shell, ref, {"spec": {"suspend": True}})
    (name,) = marks.marks_on(exported)
    for suspend in ("false", "true"):
        as_bob("patch", "virtualkey/k", "--type=merge", "-p", f'{{"spec": {{"suspend": {suspend}}}}}')

    def copy(named, *fields):
        metadata = {field: exported["metadata"][field] for field in ("annotations", *fields)} | {"name": named}
        return json.dumps(exported | {"metadata": metadata})

    as_bob("create", "-f", "-", stdin=copy("copy", "managedFields"))
    as_bob("apply", "--server-side", "-f", "-", stdin=copy("k"))
    in_my_name = f"--field-manager={marks.MANAGER_PREFIX}{me}"
    for change in (f"{name}={{}}", f"{marks.MARK_PREFIX}new={{}}"):
        refused = as_bob("annotate", "--overwrite", "virtualkey/k", change, in_my_name, status=1)
        assert "names another user" in refused.stderr
    as_bob("annotate", "virtualkey/k", f"{name}-")
    as_bob("apply", "-f", "-", stdin=copy("k"))
    shell.omc("key", "rotate", "k", "-n", team.namespace)
    request = cluster.get("VirtualKey", "k")["metadata"]["annotations"]["godotz.ai/rotate"]
    for again in ("1h other", request):
        token = cluster.secret("k")
        as_bob("annotate", "--overwrite", "virtualkey/k", f"godotz.ai/rotate={again}")
        eventually(lambda token=token: cluster.secret("k") != token)
    cluster.delete("Secret", "k")

    eventually(lambda: told(team, "suspension", "VirtualKey/copy") == [("Suspended", "unknown")])
    expected = [("Suspended", me), ("Resumed", "unknown"), ("Suspended", "unknown")]
    eventually(lambda: told(team, "suspension", "VirtualKey/k") == expected)
    eventually(lambda: told(team, "rotation", "VirtualKey/k") == [("Rotated", me)] + 3 * [("Rotated", "unknown")])


def test_acts_while_the_operator_is_down_are_recorded_once(team, cluster, shell, stack, me, tmp_path):
    team.key("k")
    person = Person(tmp_path, team.namespace)
    ref = Ref("VirtualKey", team.namespace, "k")

    with stack.without("operator"):
        shell.omc("trust", "add", team.namespace, person.line.partition(" ")[2])
        shell.omc("trust", "remove", team.namespace)
        cluster.patch("VirtualKey", "k", {"spec": {"suspend": True}})
        marked(shell, ref, {"spec": {"suspend": False}})
    eventually(lambda: told(team, "suspension", "VirtualKey/k"))
    stack.kill("operator")
    marked(shell, ref, {"spec": {"suspend": True}})

    expected = [("Suspended", "unknown"), ("Resumed", me), ("Suspended", me)]
    eventually(lambda: told(team, "suspension", "VirtualKey/k") == expected)
    expected = [("SignerAdded", me), ("SignerRemoved", me)]
    eventually(lambda: told(team, "trust", f"Signer/{team.namespace}", "") == expected)


def test_suspension_in_git_is_credited_to_its_commit(team, cluster, repository):
    repository.push(
        {
            "key.yaml": yaml.safe_dump(
                manifest("VirtualKey", "k", {"budget": {"usd": 1}, "suspend": True}, team.namespace)
            )
        }
    )
    repository.follow()

    (entry,) = eventually(lambda: team.audited("suspension"))

    commit = cluster.wait("GitSource", repository.name)["status"]["appliedRevision"]
    assert (entry["actor"], entry["details"]["revision"]) == (f"GitSource/{repository.name}", commit)


def test_runs_are_started_cancelled_and_retried_in_bulk_in_the_users_name(team, cluster, route, shell, me):
    def omc(*arguments):
        return shell.omc("swarm", *arguments, "-n", team.namespace).stdout

    team.start(route, [{"id": "only"}], input=None)
    cluster.wait("Swarm", "job")
    with route.holding():
        first = omc("run", "job", "--detach").strip()
        cluster.apply(manifest("SwarmRun", "plain", {"swarm": "job"}))
        cluster.wait("SwarmRun", "plain", "Running")
        assert omc("cancel", "-l", "godotz.ai/swarm=job").count("Cancelled") == 2
    retries = json.loads(omc("retry", "--all", "--ttl", "0", "-o", "json"))

    eventually(lambda: sorted(cluster.names("SwarmRun")) == [first, "plain"])
    assert omc("retry", "--all") == "No run is left to retry.\n"
    assert f"{team.namespace} " in omc("status", "-A", "-l", "godotz.ai/swarm=job")
    assert "Wrote 1 output" in omc("run", "job", "--ttl", "0")
    eventually(lambda: sorted(cluster.names("SwarmRun")) == [first, "plain"])
    started = {it["subject"].partition("/")[2]: it for it in team.audited("run") if it["outcome"] == "Started"}
    assert [started[name]["actor"] for name in (first, "plain", retries[0]["name"])] == [me, "unknown", me]
    assert started[retries[0]["name"]]["details"]["retryOf"] == retries[0]["retryOf"]
    eventually(lambda: told(team, "cancel", "SwarmRun/plain") == [("CancelRequested", me)])
