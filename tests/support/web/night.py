"""What a team finds in the morning: failures, questions, a run with children, and keys that cannot spend."""

from tests.support.cluster import manifest, unique
from tests.support.repository import Repository
from tests.support.scripts import review
from tests.support.signers import Person, set_trust
from tests.support.stand_ins.provider import Answer
from tests.support.tools import calling
from tests.support.waiting import eventually
from tests.support.web.browser import MARKUP

SERVICES = [f"service-{number}" for number in range(17)]
IDLE_SWARMS = 24
REPORT_INPUT = {
    "type": "object",
    "required": ["topic"],
    "properties": {
        "topic": {"type": "string", "minLength": 3, "description": "What to report on."},
        "depth": {"type": "integer", "default": 2},
        "tone": {"enum": ["plain", "formal"]},
        "sources": {"type": "array"},
    },
}


def _audit(request):
    return Answer("It is too long.", status=400) if request.user.count("service-16") > 1 else "No advisories."


_REPLIES = {
    "triage": '{"kind": "bug", "cause": "The client never retries."}',
    "audit": _audit,
    "label": "Probably a bug, I would say.",
    "tidy": calling(("shell", {"command": "rm -rf build/cache"})),
    "write": MARKUP,
    "research": calling(("shell", {"command": "seq 200"}), ("shell", {"command": "echo the second step"})),
}


def _reply(request):
    reply = _REPLIES.get(request.system.split()[0], "done")
    return reply(request) if callable(reply) else reply


def seed(team, shell):
    """Returns the route, once every run has ended or waits."""
    cluster, alice, sandbox = team.cluster, Person(shell.directory, "alice"), unique("sandbox")
    set_trust(cluster, alice.line)
    cluster.apply(alice.sign(manifest("Sandbox", sandbox, {"serial": 1})))
    cluster.wait("Sandbox", sandbox)
    repository = Repository(shell, cluster)
    repository.push({"settings.toml": "[client]\nretries = 0\ntimeout = 30\n"})
    team.key(usd=25)
    cluster.apply(manifest("VirtualKey", "intern", {"budget": {"usd": 5}, "suspend": True}))
    route = team.route(price={"inputPerMTok": 100, "outputPerMTok": 1000})
    route.script = _reply
    critic = team.claude()
    critic.script = lambda request: review(0.9, "The retry is bounded, and the timeout is unchanged.")

    def start(name, *agents, **spec):
        team.start(route, agents, name=name, sandbox=sandbox, budget={"usd": 10}, **spec)

    start(
        "release",
        {"id": "triage", "outputs": ["verdict.json"]},
        {"id": "fix", "deps": ["triage"], "cmd": "sed -i 's/retries = 0/retries = 3/' settings.toml"},
        {"id": "audit", "deps": ["triage"], "forEach": "input.services", "continueOnError": True},
        {"id": "docs", "deps": ["triage"], "when": "outputs.triage.kind == 'docs'"},
        {"id": "notes", "deps": ["fix"]},
        {"id": "review", "role": "critic", "model": critic.alias, "deps": ["notes"]},
        {"id": "ship", "prompt": None, "deps": ["review", "audit", "docs"], "approval": {"message": "Ship the fix?"}},
        input={"services": SERVICES},
        workspace={"git": {"url": str(repository.origin)}},
        deliver={},
    )
    start("build", {"id": "compile", "cmd": "echo 'main.c:7: unknown type name'; exit 3"})
    start("classify", {"id": "label", "outputs": ["label.json"]})
    start("cleanup", {"id": "tidy", "tools": ["shell"], "needsApproval": ["shell"]})
    start("page", {"id": "write"}, input=None)
    start("site", {"id": "pages", "swarm": "page", "forEach": "input.pages"}, input={"pages": ["home", "help"]})
    start("report", {"id": "research", "tools": ["shell"]}, input=None, inputSchema=REPORT_INPUT)
    start("deploy", {"id": "go", "prompt": None, "approval": {"message": "Deploy to production?", "signed": True}})
    for number in range(IDLE_SWARMS):
        start(f"weekly-{number:02}", {"id": "write"}, input=None)

    def have_settled():
        runs = [run for run in cluster.list("SwarmRun") if "parent" not in run["spec"]]
        return sum("approvals" in run["status"] or "finishedAt" in run["status"] for run in runs) == 6

    eventually(have_settled)
    return route
