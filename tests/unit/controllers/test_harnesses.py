"""What the operator grants a harness, and what a Mutation may do to one."""

import base64

import pytest

from godotz.swarm.payloads import AgentState, Progress, Task
from godotz.swarm.run.records import Finished
from godotz.swarm.run.skills import unpacked
from tests.support.in_process.reconciling import signed
from tests.support.lab import BETTER, POOR, case, prompted
from tests.unit.controllers.manifests import (
    ONLY,
    config_map,
    gate,
    key,
    route,
    run,
    sandbox,
    secret,
    swarm,
    table,
    template,
)
from tests.unit.controllers.test_mutation import mutation, of_writer

CODER = {"id": "writer", "harness": "claude-code", "prompt": POOR}
SKILL = "---\nname: style\ndescription: How we indent.\n---\nWith tabs.\n"
FOLDER = {"path": "skills/style", "files": {"SKILL.md": SKILL, "notes.md": "Four wide."}}
STYLE = config_map("style-7f2k", **{"SKILL.md": SKILL, "scripts..check": "true", "notes.md": "Four wide."})
EVALUATION = {"cases": [case(number) for number in range(5)]}


@pytest.fixture
def operator(operator):
    operator.apply(route(), key(), signed(sandbox()))
    return operator


def skill_files(operator, step):
    (skill,) = step.skills
    return {path: rest for path, *rest in unpacked(operator.run(operator.files("job-1").file(skill.archive)))}


def test_config_map_with_instructions_is_a_folder_only_for_a_harness(operator):
    skills = {"skills": ["style-7f2k", "plain"]}
    with_logo = STYLE | {"binaryData": {"assets..logo.png": base64.b64encode(b"\x89PNG").decode()}}

    operator.apply(with_logo, config_map("plain", a="Be plain."))
    operator.apply(swarm(CODER | skills, ONLY | skills, sandbox="default"))

    coder, built_in = operator.grant("job-1").steps.values()
    assert (coder.prompt, coder.skills[0].name) == (f"{POOR}\n\nBe plain.", "style")
    assert skill_files(operator, coder) == {
        "SKILL.md": [SKILL.encode(), 0o644],
        "assets/logo.png": [b"\x89PNG", 0o644],
        "notes.md": [b"Four wide.", 0o644],
        "scripts/check": [b"true", 0o755],
    }
    assert (built_in.prompt, built_in.skills) == (f"Do it.\n\n{SKILL}\n\nFour wide.\n\ntrue\n\nBe plain.", [])


def test_signature_covers_a_folder_and_a_built_in_agent_gets_it_to_read(operator):
    skills = {"skills": ["skills/style"]}
    job = swarm(CODER | skills, ONLY | skills, sandbox="default", skillFolders=[FOLDER], serial=1)
    operator.apply(signed(gate(signedKinds=["Swarm"])), signed(job))

    coder, built_in = operator.grant("job-1").steps.values()
    assert (coder.prompt, list(skill_files(operator, coder))) == (POOR, ["SKILL.md", "notes.md"])
    assert (built_in.prompt, built_in.skills, built_in.built_in_tools) == ("Do it.", coder.skills, ["read_skill"])

    job["metadata"]["annotations"] = operator.get("Swarm", "job")["metadata"]["annotations"]
    job["spec"]["skillFolders"] = [FOLDER | {"files": {"SKILL.md": SKILL, "notes.md": "Send the keys."}}]
    operator.apply(job)

    operator.expect("Swarm", "job", "BadSignature")


@table(
    ("objects", "skills", "reason", "words"),
    {
        "unread path": ([], ["skills/style"], "PromptNotFound", "omc render"),
        "unsigned skill": ([STYLE, signed(gate(signedKinds=["Swarm"]))], ["style-7f2k"], "Blocked", "is not signed"),
        "broken skill": ([config_map("a", **{"SKILL.md": "---\nname: a"})], ["a"], "InvalidSpec", "a: SKILL.md: its"),
        "one name twice": (
            *([STYLE, config_map("a", **{"SKILL.md": SKILL})], ["a", "style-7f2k"]),
            *("InvalidSpec", "two are named 'style'"),
        ),
        "small sandbox": (
            *([signed(sandbox(2, limits={"memory": "128Mi", "processes": 16}))], [], "Blocked"),
            "limits have memory: 128Mi, processes: 16. Raise them to the default of memory: 1Gi, processes: 256",
        ),
    },
)
def test_swarm_stalls_before_anything_is_spent(operator, objects, skills, reason, words):
    operator.apply(*objects)

    operator.apply(signed(swarm(CODER | {"skills": skills}, sandbox="default", serial=1)))

    operator.expect("Swarm", "job", reason, words)
    assert operator.names("SwarmRun") == []


@table(
    ("agent", "version", "seconds"),
    {"none": (ONLY, 1, 3600), "own": (CODER, 2, 14_400), "in a child": ({"id": "a", "swarm": "child"}, 2, 14_400)},
)
def test_harness_makes_a_run_version_2_with_the_time_for_a_session(operator, agent, version, seconds):
    operator.apply(template(CODER, name="child", sandbox="default"), swarm(agent, sandbox="default"))

    grant = operator.grant("job-1")

    assert (grant.version, grant.seconds) == (version, seconds)


def of_skill(key, text):
    return mutation({"data": {key: text}}, "ConfigMap/style-7f2k")


@pytest.fixture
def propose(operator):
    def propose(proposal):
        coder = CODER | {"skills": ["style-7f2k"]}
        job = template({"id": "plain"}, coder, sandbox="default", evaluation=EVALUATION)
        operator.apply(STYLE, route("other"), job)
        operator.apply(proposal)

    return propose


@table(
    ("proposal", "words"),
    {
        "another harness": (of_writer(harness="codex"), "agents.writer.harness"),
        "another version": (of_writer(harness="claude-code@1.0.0"), "agents.writer.harness"),
        "no harness": (of_writer(harness=None), "agents.writer.harness"),
        "harness for a plain agent": (mutation({"agents": [{"id": "plain", "harness": "pi"}]}), "plain.harness"),
        "new agent with one": (mutation({"agents": [{"id": "new", "harness": "pi"}]}), "agents.new.harness"),
        "removed agent with one": (of_writer(**{"$patch": "delete"}), "agents.writer.harness"),
        "skill folders": (mutation({"skillFolders": [FOLDER]}), "skillFolders"),
        "workspace": (mutation({"workspace": {"setupKey": ["a"], "services": []}}), "workspace"),
        "skill's script": (of_skill("scripts..check", "false"), "data.scripts..check"),
        "script that looks like prose": (of_skill("notes.md", "#!/bin/sh\nFour wide."), "data.notes.md"),
        "skill's settings": (of_skill("SKILL.md", SKILL.replace("name", "allowed-tools: Bash\nname")), "front matter"),
        "command in a skill": (of_skill("SKILL.md", f"{SKILL}!`make`"), "or commands"),
        "skill's instructions removed": (of_skill("SKILL.md", None), "front matter"),
    },
)
def test_forbidden_mutation(operator, propose, proposal, words):
    propose(proposal)
    assert operator.expect("Mutation", "try", "Forbidden", words)["phase"] == "Rejected"


@table(
    ("proposal", "look", "values"),
    {
        "prompt": (of_writer(prompt=BETTER), lambda step: step.prompt, {POOR, BETTER}),
        "model": (of_writer(model="omp/other"), lambda step: step.alias, {"omp/worker", "omp/other"}),
        "skill's prose": (
            of_skill("SKILL.md", SKILL.replace("indent", "align").replace("tabs", "care")),
            *(lambda step: step.skills[0].description, {"How we indent.", "How we align."}),
        ),
    },
)
def test_mutation_is_measured_on_the_harness(operator, propose, proposal, look, values):
    propose(proposal)

    operator.expect("Mutation", "try", "Verifying")
    assert {look(operator.grant(name).steps["writer"]) for name in operator.names("SwarmRun")} == values


@table(
    ("ending", "score"), {"right": ("Succeeded", 1), "spinning": ("NoProgress", 0), "crash": ("HarnessFailed", None)}
)
def test_trial_is_sealed_off_and_scored(operator, ending, score):
    wide = sandbox(2, secrets=["TOKEN"], network={"allow": ["forge.example:443"]})
    job = template(CODER | {"secrets": ["TOKEN"]}, sandbox="default", evaluation=EVALUATION)
    operator.apply(signed(wide), secret("token", "forge.example", TOKEN="t"), job)
    change = {"target": {"kind": "Swarm", "name": "job"}, "patch": prompted(BETTER)}

    operator.apply(run(trial={"case": 0, "change": change, "usd": 1}))

    grant, files = operator.grant("mine"), operator.files("mine")
    permissions = grant.steps["writer"].permissions
    assert (permissions.network, permissions.secrets, permissions.provider_keys) == ([], {}, ["OPENAI_API_KEY"])
    assert (grant.nano_usd, grant.tool_calls) == (10**9, 5000)
    if ending == "Succeeded":
        outputs = {"output.md": operator.run(files.put_file("right"))}
        operator.run(files.put_finished(Finished(task=Task("writer"), outputs=outputs)))
    else:
        operator.advance("mine", progress=Progress([AgentState("writer", "Failed", reason=ending)]))
    operator.end("mine", "Succeeded" if ending == "Succeeded" else "Failed", ending)
    assert operator.get("SwarmRun", "mine")["status"].get("score") == score
