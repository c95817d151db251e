"""From one in-process operator to another, whose objects get new uids, and whose seal key is its own."""

import os
import shutil
import time
from datetime import timedelta
from itertools import count

import pytest

from godotz.api.base import Ref
from godotz.controllers.services.restore_pause import RESTORE
from godotz.errors import StalledError, UnavailableError
from godotz.ledger.ledger import Usage
from godotz.memory import incarnations
from godotz.memory.recall import Memo, Shelf
from godotz.routing.openrouter import feed
from godotz.swarm.run.question_files import QuestionFiles
from godotz.swarm.run.records import ApprovalDecision
from tests.support.cluster import SYSTEM, manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.support.repository import Repository
from tests.support.stand_ins.openrouter import Catalog, endpoint
from tests.unit.agent_loop.test_questions import TASK, AskingRun
from tests.unit.controllers.manifests import ONLY, config_map, gate, key, route, run, sandbox, secret, swarm, template

ANSWER = ApprovalDecision(approve=True, reason="Go on.")
FOREIGN_OWNER = {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "synced", "uid": "1"}


def spend(operator, usd):
    ledger, usage = operator.backends.ledger, Usage(usd * 10**9, tokens=1)
    accounts = operator.caller(operator.secret("default")["OPENAI_API_KEY"]).accounts
    operator.run(ledger.settle(operator.run(ledger.reserve(accounts, usage, timedelta(minutes=1))), usage))


def spent(operator):
    operator.restart()
    return operator.get("VirtualKey", "default")["status"]["spentUSD"]


def shelf(operator):
    found = operator.run(incarnations.resolve(operator.kube, operator.backends.store, NAMESPACE))
    return Shelf.of_namespace(operator.backends.store, found.memory_folder)


def remember(operator, name):
    memo = Memo(key=name, text="text", importance=0.8, half_life_seconds=86400, source="test")
    operator.run(shelf(operator).remember(memo))


def remembered(operator):
    return [each.memo.key for each in operator.run(shelf(operator).held())]


def make_namespace_again(operator):
    for ref in [ref for ref in operator.kube.objects if ref.namespace == NAMESPACE and ref.kind != "Event"]:
        operator.delete(ref.kind, ref.name)
    operator.delete("Namespace", NAMESPACE)
    operator.apply(manifest("Namespace", NAMESPACE))


@pytest.fixture
def filled(old):
    operator = old.operator
    operator.apply(route(), key(), signed(sandbox(2)), swarm())
    operator.apply(sandbox(3))
    operator.run(operator.files("job-1").put_decision("a", ANSWER, operator.backends.seal))
    operator.end("job-1")
    operator.apply(run("flying"), run("child", parent="flying", cancel=True), run("waiting", swarm="absent"))
    spend(operator, 3)
    return old


def assert_restored(site, token):
    operator = site.operator
    assert operator.expect("Sandbox", "default", "Unsigned", "Serial 2 stays in force")
    assert (operator.secret("default")["OPENAI_API_KEY"], spent(operator)) == (token, 3)
    assert (operator.names("SwarmRun"), operator.temporal.executions) == (["child", "flying", "job-1", "waiting"], {})
    operator.expect("SwarmRun", "job-1", "Succeeded")
    operator.expect("SwarmRun", "flying", "Interrupted", "had not ended", "Succeeded")
    operator.expect("SwarmRun", "waiting", "Interrupted", "had not started", "Succeeded")
    assert operator.run(operator.files("job-1").decision("a", operator.backends.seal)) == ANSWER
    (owner,) = operator.get("SwarmRun", "job-1")["metadata"]["ownerReferences"]
    assert owner["uid"] == operator.get("Swarm", "job")["metadata"]["uid"]
    assert site.events().count(("run", "job-1")) == 2  # its start and its end
    assert "godotz.ai/restoring" not in str(operator.kube.objects)


def test_empty_stack_gets_all_back_and_so_does_the_next(filled, empty):
    token, site = filled.operator.secret("default")["OPENAI_API_KEY"], filled

    for _ in range(2):
        saved = site.backup()
        site = empty()
        site.restore(saved)

        assert_restored(site, token)
    site.operator.apply(run("again", retryOf="flying"))
    site.operator.expect("SwarmRun", "again", "Running")


def test_restore_that_is_interrupted_after_each_write_in_turn_ends_the_same(filled, empty, monkeypatch):
    token, saved = filled.operator.secret("default")["OPENAI_API_KEY"], filled.backup()
    site = empty()
    kube, store = site.operator.kube, site.operator.kube._store

    seen = set()

    def fail_once_for_each(raw):
        step = (Ref.of(raw), "godotz.ai/restoring" in raw["metadata"].get("annotations", {}))
        stored = store(raw)
        if step not in seen and raw["kind"] != "Lease" and site.operator._working.done():
            seen.add(step)
            raise UnavailableError("ClusterUnavailable", "The answer was lost.")
        return stored

    monkeypatch.setattr(kube, "_store", fail_once_for_each)
    for failures in count():  # noqa: B007
        try:
            site.restore(saved)
            break
        except UnavailableError:
            assert RESTORE in kube.objects

    assert failures > 20
    assert_restored(site, token)


def test_stack_in_use_loses_nothing(filled):
    operator, saved = filled.operator, filled.backup()
    operator.trust(bob := operator.people["bob"].line)
    operator.apply(signed(sandbox(4), "bob"), swarm(input={"goal": "more"}))
    operator.delete("Sandbox", "default")
    operator.delete("SwarmRun", "job-1")
    spend(operator, 2)
    started = set(operator.temporal.executions)

    restored = filled.restore(saved)

    operator.apply(signed(sandbox(2), "bob"))
    operator.expect("Sandbox", "default", "StaleSerial", "serial 4 has been accepted")
    assert (spent(operator), set(operator.temporal.executions)) == (5, started)
    assert operator.kube.objects[Ref("ConfigMap", SYSTEM, "godotz-trust")]["data"]["allowed_signers"] == f"{bob}\n"
    assert "other signers" in restored.notes[0]
    assert operator.get("Swarm", "job")["spec"]["input"] == {"goal": "more"}
    operator.expect("SwarmRun", "job-1", "Succeeded")
    operator.expect("SwarmRun", "flying", "Running")


@pytest.mark.parametrize("rule", [{"threshold": "2"}, {"requireTouch": "true"}], ids=lambda rule: min(rule))
def test_trust_root_that_asks_for_less_than_the_backups_is_told_of(old, empty, rule):
    alice = old.operator.people["alice"].line
    old.operator.trust(alice, **rule)
    saved, site = old.backup(), empty()
    site.operator.trust(alice)

    (note,) = site.restore(saved).notes

    assert f"{min(rule)}: {rule[min(rule)]}" in note


def test_swarm_that_was_deleted_at_a_later_spec_does_not_run_its_old_one_again(filled):
    operator, saved = filled.operator, filled.backup()
    operator.apply(swarm(input={"goal": "more"}))
    operator.delete("Swarm", "job")

    filled.restore(saved)

    assert [name for name in operator.names("SwarmRun") if name.startswith("job")] == ["job-1", "job-2"]


def test_only_the_secrets_and_config_maps_that_are_used_come_back(old, empty):
    notify = {"webhookSecretRef": {"name": "hook"}}
    agent = {"id": "only", "promptFrom": {"name": "prompts", "key": "a"}, "secrets": ["NPM_TOKEN", "SYNCED"]}
    synced = secret("synced", SYNCED="1")
    synced["metadata"]["ownerReferences"] = [FOREIGN_OWNER]
    used = secret("hook", url="1"), secret("npm", NPM_TOKEN="1"), config_map("prompts", a="b"), config_map("style")
    unused = secret("database", password="1"), config_map("settings"), synced
    old.operator.apply(*used, *unused, template(agent, ONLY | {"id": "b", "skills": ["style"]}, notify=notify))
    saved = old.backup()

    (site := empty()).restore(saved)

    assert site.operator.names("Secret") == ["hook", "npm"]
    assert site.operator.names("ConfigMap") == ["godotz-trust", "prompts", "style"]


def test_older_route_keeps_a_contested_alias(old, empty):
    old.operator.apply(route("zebra", alias="omp/worker"))
    old.operator.apply(route("ant", alias="omp/worker"))
    old.operator.kube.objects = dict(sorted(old.operator.kube.objects.items()))  # as the API server lists them
    saved = old.backup()

    (site := empty()).restore(saved)

    assert site.operator.served()["omp/worker"].name == "zebra"


@pytest.mark.parametrize("is_there", [False, True], ids=["made by the restore", "made before it"])
def test_memory_stays_with_its_namespace_and_goes_on_fading(old, empty, tmp_path, is_there):
    remember(old.operator, "first team's")
    make_namespace_again(old.operator)
    remember(old.operator, "second team's")
    for path in tmp_path.glob("0/store/memory/*/recall/*"):
        os.utime(path, (time.time() - 86400,) * 2)
    saved, site = old.backup(), empty()
    site.operator.apply(*[manifest("Namespace", NAMESPACE)] * is_there)

    site.restore(saved)

    (held,) = site.operator.run(shelf(site.operator).held())
    assert (held.memo.key, held.strength) == ("second team's", pytest.approx(0.4, abs=0.01))
    assert len(list(tmp_path.glob("1/store/memory/*/recall/*"))) == 2


def test_namespace_that_was_made_again_since_gets_nothing_unless_it_inherits(old):
    operator = old.operator
    operator.apply(key())
    remember(operator, "old")
    saved = old.backup()
    make_namespace_again(operator)

    assert "omc memory inherit -n team" in old.restore(saved).notes[0]
    assert (operator.names("Secret"), remembered(operator)) == ([], [])

    operator.run(incarnations.inherit(operator.backends.store, operator.get("Namespace", NAMESPACE)))
    old.restore(saved)

    assert (operator.names("Secret"), remembered(operator)) == (["default"], ["old"])


def test_backup_of_another_domain_is_refused_before_anything_is_written(filled, empty):
    saved, site = filled.backup(), empty()
    site.operator.trust(domain="staging.example.com")
    writes = len(site.operator.kube.writes)

    with pytest.raises(StalledError, match="trust domain 'local'"):
        site.restore(saved)

    assert (len(site.operator.kube.writes), site.operator.run(site.backends.store.paths("runs"))) == (writes, [])


def test_no_backup_is_taken_and_no_other_restored_until_a_restore_has_ended(old):
    saved = old.backup()
    old.operator.apply(manifest("ConfigMap", RESTORE.name, namespace=SYSTEM, data={"sha256": "abc"}))

    with pytest.raises(StalledError, match="A restore has not ended"):
        old.backup()
    with pytest.raises(StalledError, match="with the checksum abc"):
        old.restore(saved)


def test_alert_keeps_its_secret_and_what_it_has_yet_to_send(old, empty):
    alert = manifest("Alert", "chat", {"webhookSecretRef": {"name": "chat"}}, NAMESPACE)
    old.operator.apply(secret("chat", url="no address"), alert, secret("default"), key())
    old.operator.restart()
    old.operator.delete("VirtualKey", "default")
    saved, site = old.backup(), empty()

    site.restore(saved)

    assert site.operator.expect("Alert", "chat", "InvalidSecret")["pending"] == 1


def test_skill_from_git_comes_back_without_its_repository(old, empty, offline):
    repository = Repository(offline, None)
    commit = repository.push({"style/SKILL.md": "Use tabs."})
    git = {"url": str(repository.origin), "ref": commit, "path": "style"}
    old.operator.apply(route(), key(), manifest("Skill", "style", {"git": git}, NAMESPACE))
    old.operator.until(lambda: "Ready" in old.operator.holds("Skill", "style"))
    saved, site = old.backup(), empty()
    shutil.rmtree(repository.origin)

    site.restore(saved)
    site.operator.apply(swarm(ONLY | {"skills": ["style"]}))

    assert site.operator.expect("Skill", "style", "Available")["commit"] == commit
    assert site.operator.grant("job-1").steps["only"].skills[0].description == "Use tabs."


def test_question_is_kept_and_no_longer_waits(old, empty):
    AskingRun(old.operator).ask("Which port?")
    saved, site = old.backup(), empty()

    site.restore(saved)

    operator = site.operator
    assert "approvals" not in operator.expect("SwarmRun", "mine", "Interrupted", "had not ended", "Succeeded")
    files = QuestionFiles(operator.backends.store, operator.files("mine").id)
    assert [each.text for each in operator.run(files.questions(TASK, operator.backends.seal))] == ["Which port?"]


def test_price_from_openrouter_comes_back_without_a_fetch(old, empty, site, monkeypatch):
    catalog = Catalog(site)
    catalog.add("z-ai/glm-5.1", endpoint(prompt="0.000003"))
    old.operator.apply(gate(openRouter={"source": catalog.source}) | {"signers": ["alice"]})
    old.operator.expect("SecurityGate", "default", "Verified")  # or the route would ask the real OpenRouter
    old.operator.apply(route(deployments=[{"model": "openrouter/z-ai/glm-5.1"}]))
    old.operator.until(lambda: "Ready" in old.operator.holds("ModelRoute", "worker"))
    saved, new = old.backup(), empty()
    monkeypatch.delattr(feed, "fetch_models")

    new.restore(saved)

    (entry,) = new.operator.expect("ModelRoute", "worker", "Serving")["openRouter"]
    assert entry["price"]["inputPerMTok"] == 3
