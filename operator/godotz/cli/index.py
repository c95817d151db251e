"""The commands of `omc`, and its help. Importing even typer takes longer than `omc --help` may."""

import textwrap
from typing import NamedTuple

DESCRIPTION = "godotz: push YAML, and get budgeted, durable swarms of LLM agents behind a signed gate."
# typer uses no more of a wider terminal.
HELP_COLUMNS = 80
_WIDTH = HELP_COLUMNS - 2
_OPTIONS = """Options:
  --install-completion  Install completion for the current shell.
  --show-completion     Show completion for the current shell, to copy it or
                        customize the installation.
  -h, --help            Show this message and exit."""


class Entry(NamedTuple):
    module: str
    """Under `godotz.cli`. Its `commands` has the command."""
    summary: str
    """The first paragraph of the command's help. A test holds it to that."""
    hidden: bool = False


COMMANDS = {
    "demo": Entry(
        "demo", "Take the tour in a scratch repository: a run, a crash, a 429, a signature and a merged pull request."
    ),
    "init": Entry("init", "Write a starter repository: routes, a key, policies and a swarm."),
    "up": Entry("stack", "Start Kubernetes, Temporal, Redis, the operator, the gateway and a worker on loopback."),
    "down": Entry("stack", "Stop the embedded stack. Its state stays."),
    "env": Entry("stack", "Print the exports that point kubectl and other tools at the embedded stack."),
    "doctor": Entry(
        "doctor.commands", "Check the machine, the backends and the objects, and say how to mend what is wrong."
    ),
    "validate": Entry("validate", "Check manifests and swarm files, offline."),
    "render": Entry(
        "validate", "Print plain manifests for kubectl, with prompts inlined and bare swarm files wrapped."
    ),
    "plan": Entry(
        "plan",
        "Show what applying the files would do: objects, runs and their cost, routes, ACLs, nodes and signatures.",
    ),
    "source": Entry("source", "Follow git repositories."),
    "team": Entry("team.commands", "Add a team, and show what governs its namespace."),
    "swarm": Entry("swarm.commands", "Check, run and follow swarms."),
    "pause": Entry(
        "pause", "Stop all work and spending of a namespace or the cluster. Runs wait, with their clocks stopped."
    ),
    "resume": Entry("pause", "Lift the pause of a namespace or the cluster."),
    "trigger": Entry("trigger.commands", "Try a Swarm's trigger."),
    "mutation": Entry("mutation.commands", "Propose, measure, approve and undo changes to swarms."),
    "evolve": Entry(
        "mutation.commands", "Search for better prompts on the cases that are not held out, and propose the best."
    ),
    "eval": Entry("evaluation.commands", "Run a swarm's cases, compare variants, and capture new cases."),
    "sign": Entry("trust.commands", "Show what each object changes, and sign it in place."),
    "verify": Entry("trust.commands", "Check signatures as the operator would."),
    "trust": Entry("trust.commands", "Edit the trust root: who may sign."),
    "key": Entry("key", "Look after VirtualKeys."),
    "tool": Entry("tool.commands", "Check tools before trusting them."),
    "harness": Entry("harness", "The coding agents that workers can run."),
    "fleet": Entry("fleet.commands", "Follow rollouts, and bring machines in."),
    "spend": Entry(
        "spend.commands",
        "Report what each key has spent, now or in the past, or what each pull request has cost.",
    ),
    "report": Entry("report", "Report how often work is accepted, and the cost and time for each accepted result."),
    "ledger": Entry("spend.commands", "Look after the record of spend."),
    "alert": Entry("alert", "Try an Alert's webhook."),
    "audit": Entry(
        "audit.commands",
        "List model and tool calls, messages, pull requests, verdicts, signatures, promotions and deployments.",
    ),
    "tasks": Entry("tasks", "Show a run's tasks: what is ready, the critical path, and when it will end."),
    "memory": Entry("memory.commands", "Read and write what a namespace's agents remember."),
    "ui": Entry("ui", "Open the console on loopback, with your own kubeconfig."),
    "serve": Entry("serve", "Serve the console, the REST API, MCP, A2A and AG-UI, with each caller's own rights."),
    "mcp": Entry("mcp", "Offer the exposed Swarms as MCP tools, on standard input and output."),
    "import": Entry("importing", "Convert other tools' files to manifests."),
    "prepare": Entry(
        "install.commands", "Check an install's trust root, and make the credentials that it lacks.", hidden=True
    ),
    "backup": Entry("backup.commands", "Save all that git does not hold in one file, which has your Secrets in it."),
    "restore": Entry(
        "backup.commands",
        "Add what a backup has and this stack lacks. It lowers no serial and no spend, and can be repeated.",
    ),
    "uninstall": Entry(
        "install.commands",
        "Take godotz's finalizer off every object, once the operator is gone, so that no deletion waits for it.",
    ),
    "operator": Entry("processes", "Run the operator, which reconciles the objects and starts runs."),
    "worker": Entry("processes", "Run a worker, which executes swarms."),
    "gateway": Entry("gateway", "Run a gateway, which relays calls to providers within keys and budgets."),
}


def help_text() -> str:
    """What typer would print. A test holds it to that."""
    shown = {name: entry.summary for name, entry in COMMANDS.items() if not entry.hidden}
    longest = max(map(len, shown))
    rows = ["Commands:"]
    for name, summary in shown.items():
        first_sentence = summary.partition(". ")[0].removesuffix(".") + "."
        short = textwrap.shorten(first_sentence, _WIDTH - 6 - longest, placeholder="...", break_on_hyphens=False)
        rows.append(f"  {name:{longest}}  {short}")
    description = textwrap.fill(DESCRIPTION, _WIDTH, initial_indent="  ", subsequent_indent="  ")
    return "\n\n".join(["Usage: omc [OPTIONS] COMMAND [ARGS]...", description, _OPTIONS, "\n".join(rows)])
