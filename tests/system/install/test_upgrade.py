"""An earlier release fills a stack and stops in mid-run. Today's code starts on the same state.

Each subject has a route of its own, so the provider's counts are exact, and no test needs another.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from godotz.common.settings import Setting
from tests.support.cluster import Cluster, condition, manifest
from tests.support.lab import BETTER, REWRITTEN, Lab
from tests.support.paths import ROOT
from tests.support.releases import RELEASES, install
from tests.support.scripts import asked, scripted
from tests.support.signers import Person, set_trust
from tests.support.stack import Stack
from tests.support.stand_ins.provider import Answer
from tests.support.team import CALL_USD, Team, phases
from tests.support.tools import calling
from tests.support.waiting import eventually

PROCESSES = ("operator", "gateway", "worker")
SUBJECTS = (
    *("spend", "replay", "job", "improved", "offered", "memory", "finished", "deleted"),
    *("chain", "approval", "schedule", "measured"),  # in flight
)
CHAIN = [{"id": "first"}, {"id": "second", "deps": ["first"]}, {"id": "third", "deps": ["second"]}]
ONCE = {"Idempotency-Key": "once"}

pytestmark = pytest.mark.embedded


@pytest.fixture(scope="module", params=RELEASES, ids=lambda commit: commit[:7])
def upgrade(request, tmp_path_factory, provider):
    """`old` is what the release left, and `team` works on today's stack."""
    python, folder = install(request.param), tmp_path_factory.mktemp("upgrade")
    release, today = Stack(folder / "home", python=python), Stack(folder / "home")
    with running(release, provider) as team:
        old = fill(team, release.shell(folder))
        old.python, old.sources = python, sources(release)
        stop_in_mid_run(release, team, old.routes, release.shell(folder))
    old.logs = {process: release.log(process) for process in PROCESSES}
    old.calls = {subject: calls(route) for subject, route in old.routes.items()}
    with running(today, provider) as team:
        release.settings, old.worker = today.settings, release.worker
        yield SimpleNamespace(old=old, stack=today, team=team, shell=today.shell(folder))


@contextmanager
def running(stack, provider):
    try:
        stack.up()
        cluster = Cluster(stack.settings[Setting.KUBECONFIG])
        with closing(cluster.http):
            yield Team(cluster, provider, stack)
    finally:
        stack.down()


def fill(team, shell):
    routes = {subject: team.route(name=subject) for subject in SUBJECTS}
    alice = Person(shell.directory, "alice")
    old = SimpleNamespace(routes=routes, alice=alice, replays=sign_policies(team.cluster, alice))

    old.token, old.spender = team.key(), team.key("spender")
    old.reply = team.chat(old.token, routes["replay"].alias, ONCE).json()
    for _ in range(2):
        team.chat(old.spender, routes["spend"].alias).raise_for_status()

    for name, prompt in {"job": BETTER, "improved": BETTER, "offered": REWRITTEN}.items():
        lab = Lab(team, routes[name])
        team.cluster.apply(lab.swarm(name=name))
        team.cluster.wait("Swarm", name)
        lab.propose(prompt, target=name, name=name)
    for name, reason in {"job": "Promoted", "improved": "Promoted", "offered": "AwaitingApproval"}.items():
        team.cluster.wait("Mutation", name, reason)
    team.cluster.delete("Mutation", "improved")

    writes = [
        ("memory_remember", {"key": "deploys", "text": "Never deploy on Fridays."}),
        ("vault_write", {"topic": "Releases", "title": "Friday rule", "text": "Why we do not deploy then."}),
    ]
    scripted(routes["memory"], writer=[Answer("", tool_calls=writes), "done"])
    team.start(routes["memory"], [{"id": "writer", "tools": [tool for tool, _ in writes]}], name="memory", memory={})
    for name in ("finished", "deleted"):
        routes[name].script = lambda request: "The essay."
        team.start(routes[name], [{"id": "essayist"}], name=name)
    for name in ("memory", "finished", "deleted"):
        team.ended(name=f"{name}-1")
    team.cluster.delete("SwarmRun", "deleted-1")

    routes["approval"].script = calling(("shell", {"command": "echo it ran"}))
    careful = {"id": "careful", "tools": ["shell"], "needsApproval": ["shell"]}
    team.start(routes["approval"], [careful], name="child", input=None, sandbox="default")
    team.start(routes["approval"], [{"id": "caller", "swarm": "child"}], name="parent", sandbox="default")
    (child,) = eventually(lambda: runs_of(team, "child"))
    (old.approval,) = team.cluster.wait("SwarmRun", child, "AwaitingApproval")["status"]["approvals"]

    eventually(lambda: len(story(shell, "finished-1")) == 3)
    old.story, old.trail = story(shell, "finished-1"), ask(shell, "audit", "verify")
    return old


def sign_policies(cluster, alice):
    """Returns serial 1 of each Sandbox, which is now at serial 2."""
    set_trust(cluster, alice.line)
    cluster.apply(alice.sign(manifest("SecurityGate", "default", {"serial": 1, "mutations": {"confidence": 0.7}})))
    cluster.wait("SecurityGate", "default")
    replays = {}
    for name in ("default", "kept", "deleted"):
        replays[name] = alice.sign(manifest("Sandbox", name, {"serial": 1, "isolation": ["none"]}))
        for signed in (replays[name], alice.sign(manifest("Sandbox", name, {"serial": 2}))):
            cluster.apply(signed)
            cluster.wait("Sandbox", name)
    cluster.delete("Sandbox", "deleted")
    return replays


def stop_in_mid_run(stack, team, routes, shell):
    """The provider answers once the worker has gone, so only the draining gateway has the replies."""
    chain, schedule = routes["chain"], routes["schedule"]
    # A call's timeout runs on while the stack is down.
    team.start(schedule, [{"id": "only", "timeoutSeconds": 3600}], name="schedule", schedule="0 3 29 2 *")
    team.cluster.wait("Swarm", "schedule", "Scheduled")
    lab = Lab(team, routes["measured"])
    evaluation = {"maxConcurrency": 1}
    team.cluster.apply(lab.swarm(3, {"timeoutSeconds": 3600}, evaluation, name="measured"))
    with (
        ThreadPoolExecutor() as pool,
        chain.holding(lambda request: request.system == "second"),
        schedule.holding(),
        lab.route.holding(lambda request: "q1" in request.user),
    ):
        lab.propose(BETTER, target="measured", name="measured")
        lab.route.wait_for(4)
        team.cluster.wait("Mutation", lab.propose(BETTER, target="measured", name="queued"), "Queued")
        team.start(chain, [agent | {"timeoutSeconds": 3600} for agent in CHAIN], name="chain")
        tick(shell)
        chain.wait_for(2)
        schedule.wait_for(1)
        stopping = pool.submit(stack.down)
        eventually(lambda: stack.pid("worker") is None)
    stopping.result()


def sources(stack):
    """Where each process finds godotz, given its own program, variables and directory."""
    found = set()
    for name in PROCESSES:
        process = Path(f"/proc/{stack.pid(name)}")
        python = (process / "cmdline").read_text().partition("\0")[0]
        variables = dict(entry.split("=", 1) for entry in (process / "environ").read_text().split("\0") if entry)
        command = [python, "-c", "import godotz; print(godotz.__path__[0], end='')"]
        found.add(Path(subprocess.check_output(command, env=variables, cwd=process / "cwd", text=True)).resolve())
    return found


def rechecked(cluster, kind, name):
    """The object as today's operator reports it. Until then, its status may be the release's."""
    cluster.patch(kind, name, {"status": {"conditions": None}})
    eventually(lambda: condition(cluster.get(kind, name)))
    return cluster.wait(kind, name)


def ask(shell, *arguments):
    return json.loads(shell.omc(*arguments, "-o", "json").stdout)


def story(shell, run):
    return ask(shell, "audit", "story", run)


def tick(shell):
    shell.run("temporal", "schedule", "trigger", "-s", "default/schedule")


def calls(route):
    return [request.system for request in route.requests]


def runs_of(team, swarm):
    return [name for name in team.cluster.names("SwarmRun") if name.startswith(f"{swarm}-")]


def test_release_ran_its_own_code_and_today_runs_this_checkout(upgrade):
    (source,) = upgrade.old.sources

    assert source.is_relative_to(upgrade.old.python.parents[1].resolve())
    assert sources(upgrade.stack) == {(ROOT / "operator/godotz").resolve()}


@pytest.mark.parametrize("kind", ["SecurityGate", "ModelRoute", "VirtualKey", "Swarm", "Mutation"])
def test_objects_are_ready_again(upgrade, kind):
    cluster = upgrade.team.cluster

    assert [rechecked(cluster, kind, name) for name in cluster.names(kind)]


def test_sandbox_stays_at_its_serial_and_refuses_an_older_one(upgrade):
    cluster = upgrade.team.cluster
    status = rechecked(cluster, "Sandbox", "kept")["status"]
    assert (status["serial"], status["signers"]) == (2, ["alice"])

    cluster.apply(upgrade.old.replays["kept"])

    assert cluster.wait("Sandbox", "kept", "StaleSerial")["status"]["serial"] == 2


def test_deleted_sandbox_still_refuses_an_older_serial(upgrade):
    """One that still exists would teach its serial to an operator that had forgotten it."""
    cluster = upgrade.team.cluster

    cluster.apply(upgrade.old.replays["deleted"])

    assert eventually(lambda: condition(cluster.get("Sandbox", "deleted")))["reason"] == "StaleSerial"


def test_key_keeps_its_token_and_its_spend_goes_on(upgrade):
    team, token, route = upgrade.team, upgrade.old.spender, upgrade.old.routes["spend"]
    assert rechecked(team.cluster, "VirtualKey", "spender")["status"]["spentUSD"] == pytest.approx(2 * CALL_USD)
    assert team.cluster.secret("spender")["OPENAI_API_KEY"] == token

    assert team.chat(token, route.alias).status_code == 200

    eventually(lambda: team.spent("spender") == pytest.approx(3 * CALL_USD))
    assert len(route.requests) == 3


def test_stored_reply_is_replayed_unpaid(upgrade):
    route = upgrade.old.routes["replay"]

    reply = upgrade.team.chat(upgrade.old.token, route.alias, ONCE)

    assert (reply.json(), reply.headers.get("idempotent-replayed")) == (upgrade.old.reply, "true")
    assert len(route.requests) == 1


def test_promotion_stays_in_force_and_is_not_tried_again(upgrade):
    old, lab = upgrade.old, Lab(upgrade.team, upgrade.old.routes["job"])

    assert lab.prompt_in_force() == BETTER

    assert rechecked(lab.cluster, "Mutation", "job")["status"]["phase"] == "Promoted"
    assert calls(lab.route) == [*old.calls["job"], BETTER]


def test_promotion_whose_mutation_is_deleted_stays_in_force(upgrade):
    """One that still exists would be promoted again by an operator that had forgotten it."""
    old, lab = upgrade.old, Lab(upgrade.team, upgrade.old.routes["improved"])

    lab.run(swarm="improved", input={"question": "live"})

    assert calls(lab.route) == [*old.calls["improved"], BETTER]


def test_mutation_that_was_being_measured_is_promoted_with_no_trial_run_twice(upgrade):
    lab = Lab(upgrade.team, upgrade.old.routes["measured"])
    assert len(upgrade.old.calls["measured"]) == 4

    report = lab.outcome("measured", "Promoted")["report"]
    lab.outcome("queued", "Rejected", "NoChange")

    assert (len(lab.route.requests), report["costUSD"]) == (6, pytest.approx(6 * CALL_USD))
    running = 'WorkflowType = "MutationVerification" AND ExecutionStatus = "Running"'
    eventually(lambda: not upgrade.shell.run("temporal", "workflow", "list", "--query", running, "-o", "jsonl").stdout)


def test_mutation_that_awaited_approval_is_approved_with_no_trial_run_again(upgrade):
    lab = Lab(upgrade.team, upgrade.old.routes["offered"])
    assert rechecked(lab.cluster, "Mutation", "offered")["status"]["phase"] == "AwaitingApproval"

    upgrade.shell.omc("mutation", "approve", "offered", "--key", upgrade.old.alice.key, "--yes")

    assert (lab.outcome("offered", "Promoted")["approvers"], len(lab.route.requests)) == (["alice"], 4)


def test_memory_is_recalled(upgrade):
    team, route = upgrade.team, upgrade.old.routes["memory"]

    team.start(route, [{"id": "later"}], name="later", memory={}, input={"goal": "May we deploy this Friday?"})

    team.ended(name="later-1")
    assert "Never deploy on Fridays." in asked(route, "later")[0]
    assert "projects/memory/releases/" in upgrade.shell.omc("memory", "search", "friday").stdout


def test_finished_run_shows_its_status_logs_and_outputs(upgrade):
    shell = upgrade.shell

    status = ask(shell, "swarm", "status", "finished-1")
    logs = shell.omc("swarm", "logs", "finished-1", "--prompts").stdout
    shell.omc("swarm", "outputs", "finished-1")

    assert (status["phase"], status["costUSD"]) == ("Succeeded", CALL_USD)
    assert ("system> essayist" in logs, "| The essay." in logs) == (True, True)
    assert (shell.directory / ".omc/swarm-outputs/finished-1/essayist/output.md").read_text() == "The essay."


@pytest.mark.parametrize(("swarm", "runs"), [("finished", ["finished-1"]), ("deleted", [])])
def test_swarm_that_has_had_its_run_does_not_run_again(upgrade, swarm, runs):
    """Where the run is deleted, only the operator's own record stands in the way."""
    assert condition(rechecked(upgrade.team.cluster, "Swarm", swarm))["reason"] == "Triggered"

    assert (runs_of(upgrade.team, swarm), calls(upgrade.old.routes[swarm])) == (runs, ["essayist"])


def test_run_in_flight_finishes_and_the_provider_sees_each_call_once(upgrade):
    assert upgrade.old.calls["chain"] == ["first", "second"]

    run = upgrade.team.ended(name="chain-1")

    assert calls(upgrade.old.routes["chain"]) == ["first", "second", "third"]
    assert set(phases(run).values()) == {"Succeeded"}
    assert run["status"]["costUSD"] == pytest.approx(3 * CALL_USD)


def test_child_that_waited_for_approval_goes_on_and_ends_its_parent(upgrade):
    upgrade.shell.omc("swarm", "approve", upgrade.old.approval["id"])

    run = upgrade.team.ended(name="parent-1")

    assert upgrade.team.output("caller", "parent-1") == "it ran\n"
    assert calls(upgrade.old.routes["approval"]) == ["careful", "careful"]
    assert run["status"]["costUSD"] == pytest.approx(2 * CALL_USD)


def test_scheduled_run_in_flight_finishes_and_the_schedule_starts_the_next(upgrade):
    team, shell = upgrade.team, upgrade.shell
    (first,) = runs_of(team, "schedule")
    team.ended(name=first)
    completed = 'WorkflowType = "ScheduledRun" AND ExecutionStatus = "Completed"'
    eventually(lambda: shell.run("temporal", "workflow", "list", "--query", completed, "-o", "jsonl").stdout)

    tick(shell)

    (second,) = eventually(lambda: set(runs_of(team, "schedule")) - {first})
    team.ended(name=second)
    assert calls(upgrade.old.routes["schedule"]) == ["only", "only"]


def test_audit_trail_verifies_and_continues_with_nothing_twice(upgrade):
    old, shell = upgrade.old, upgrade.shell
    upgrade.team.ended(name="chain-1")
    upgrade.team.cluster.wait("Mutation", "measured", "Promoted")
    told = ["Started", *["model"] * 3, "Succeeded"]

    eventually(lambda: [e["outcome"] if e["kind"] == "run" else e["kind"] for e in story(shell, "chain-1")] == told)

    trail = ask(shell, "audit", "verify")
    assert (trail["entries"] > old.trail["entries"], bool(trail["anchoredAt"])) == (True, True)
    assert [entry["hash"] for entry in story(shell, "finished-1")] == [entry["hash"] for entry in old.story]
    outcomes = ["AwaitingApproval", *["Promoted"] * 3, "Rejected"]
    if upgrade.team.cluster.get("Mutation", "offered")["status"]["phase"] == "Promoted":
        outcomes.insert(1, "Promoted")
    eventually(lambda: sorted(event["outcome"] for event in upgrade.team.audited("mutation")) == outcomes)


def test_worker_of_the_release_takes_plain_runs_and_never_one_with_flow_fields(upgrade):
    """It would ignore a `when` or a sign-off, and run the step."""
    team, route = upgrade.team, upgrade.team.route()
    on_old = {"placement": {"role": "old"}}
    never = {"id": "never", "deps": ["each"], "when": "false"}
    each = {"id": "each", "forEach": str(list(range(12)))}

    with upgrade.old.worker("--role", "old"):
        plain = [{"id": "plain"} | on_old, {"id": "command", "cmd": "echo ran"} | on_old]
        team.start(route, plain, name="plain", sandbox="default")
        team.ended(name="plain-1")
        team.start(route, [each | on_old, never], name="placed")
        team.start(route, [each, never], name="anywhere")
        workflow = team.ended(name="anywhere-1")["status"]["workflowId"]
        assert "too old" in team.cluster.message("SwarmRun", "placed-1", "NoWorker")

    history = upgrade.shell.run("temporal", "workflow", "show", "-w", workflow, "-o", "json").stdout
    events = json.loads(history)["events"]
    started = [value for event in events for key, value in event.items() if key.endswith("TaskStartedEventAttributes")]
    assert {json.loads(event["identity"]).get("version") for event in started} == {2}
    assert calls(route) == ["plain", *["each"] * 12]


@pytest.mark.parametrize("process", PROCESSES)
def test_nothing_has_crashed_since_the_upgrade(upgrade, process):
    log = upgrade.stack.log(process).removeprefix(upgrade.old.logs[process])

    assert "Traceback" not in log, log[-5000:]
    assert f"{process} exited" not in upgrade.stack.log("supervisor")
