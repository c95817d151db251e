"""`omc pause` and `omc resume` on the whole stack. `tests/unit/pause` has the cases."""

import time
from contextlib import ExitStack
from pathlib import Path

from godotz.sandbox.process_tree import descendants
from tests.support.cluster import Cluster, manifest, unique
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.team import Team
from tests.support.waiting import eventually

# It calls its model until it is told to stop, and retries nothing.
CALLER = """python3 -c '
import json, os, urllib.request as web
body = json.dumps({"model": "ALIAS", "messages": [{"role": "user", "content": "More?"}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
request = web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
calls = 1
while b"enough" not in web.urlopen(request).read():
    calls += 1
print(calls)'"""


def states_below(pid, words):
    """Of the processes whose command has those words."""
    found = []
    for each in descendants(pid):
        try:
            if words in Path(f"/proc/{each}/cmdline").read_text().partition("-c\0")[2][:40]:
                found.append(Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[0])
        except OSError:
            continue
    return found


def test_every_kind_of_agent_waits_out_a_pause_and_restarts_and_pays_once(team, route, sandbox, stack, shell, provider):
    fetch_harness("codex")
    codex, own = harness_named("codex"), ["-n", team.namespace]
    for_command, for_coder = team.route(), team.route(model=codex.model, protocols=[codex.protocol])
    for_command.script = lambda _: time.sleep(0.1) or "more"
    for_coder.script = model = ScriptedModel(codex, codex.shell("echo 1 > n.txt"), codex.shell("cat n.txt"), "Coded.")
    placed = {"placement": {"role": unique("pause")}}
    command = {"id": "caller", "cmd": CALLER.replace("ALIAS", for_command.alias), "model": for_command.alias}
    command |= {"secrets": ["OPENAI_API_KEY"]}
    coder = {"id": "coder", "harness": "codex", "prompt": TASK_OF_AGENT, "model": for_coder.alias}
    name = sandbox()
    neighbour = Team(Cluster(stack.settings["KUBECONFIG"], unique("team")), provider, stack)

    with ExitStack() as resources:
        with route.holding(), for_coder.holding(lambda _: len(model.requests) == 1):
            team.start(route, [{"id": "first"}, {"id": "second", "deps": ["first"]}, coder], sandbox=name)
            eventually(lambda: len(model.requests) == 1 and for_coder.in_flight and route.requests)
            # Only now, or the coder could take its one sandbox.
            worker = resources.enter_context(stack.worker("--role", placed["placement"]["role"], "--sandboxes", "1"))
            team.start(route, [command | placed], name="calls", sandbox=name)
            for_command.wait_for(2)

            said = shell.omc("pause", *own, "--reason", "the bill").stdout

            assert "in force, and holds 2 runs" in said
            eventually(lambda: states_below(worker.pid, "import json")[-1] == "T")
        refused = team.chat(team.key("made-meanwhile"), route.alias)
        assert (refused.status_code, "the bill" in refused.text) == (503, True)
        table = shell.kubectl("get", "swarmruns,swarms,virtualkeys", *own, "--no-headers").stdout
        assert {tuple(line.split()[1:3]) for line in table.splitlines() if line} == {("True", "Paused")}
        assert "the bill" in shell.omc("swarm", "status", "job-1", *own).stdout
        calls = len(for_command.requests)

        neighbour.cluster.apply(manifest("Namespace", neighbour.namespace))
        neighbour.key()
        neighbour.start(route, [{"id": "other", "cmd": "true"} | placed], sandbox=name)
        neighbour.ended()
        neighbour.cluster.clean_up()
        for component in ("operator", "worker"):
            stack.kill(component)
            stack.wait_until_ready(component)
        assert (len(route.requests), len(model.requests), len(for_command.requests)) == (1, 2, calls)
        for_command.script = lambda _: "enough"

        shell.omc("resume", *own)

        team.ended()
        team.ended(name="calls-1")
    assert (team.output("coder"), len(route.requests), len(model.requests)) == ("Coded.", 2, 3)
    assert int(team.output("caller", "calls-1")) == len(for_command.requests)


def test_one_run_is_paused_by_name_and_one_started_in_a_pause_is_kept(team, route, shell):
    own = ["-n", team.namespace]
    with route.holding():
        team.start(route, [{"id": "first"}, {"id": "second", "deps": ["first"]}])
        route.wait_for(1)
        assert "it loops" in shell.omc("swarm", "pause", "job-1", *own, "--reason", "it loops").stdout
    shell.omc("pause", *own)

    late = shell.omc("swarm", "run", "job", "--detach", *own)

    assert "waits for a resume" in late.stderr
    assert f"omc resume -n {team.namespace}" in shell.omc("doctor").stdout
    assert "Another pause still holds. SwarmRun" in shell.omc("resume", *own).stdout
    team.ended(name=late.stdout.strip())
    assert len(route.requests) == 3
    shell.omc("swarm", "resume", "job-1", *own)
    team.ended()
    assert len(route.requests) == 4
