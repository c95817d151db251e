"""The tour's last stop: an issue is labelled, its pull request gets a review and a further commit, and is merged."""

from pathlib import Path

from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE
from godotz.local import gitea
from godotz.local.home import LOOPBACK
from godotz.starter.gitea_project import BOT, Project
from godotz.starter.terminal import Terminal

_LABEL = "agent"
README = "# Handbook\n\nWe keep backups for 7 days.\n"
ISSUE = "Keep the backups for 30 days"
REVIEW = "The auditors want 90 days."

FIXER = """\
apiVersion: {api_version}
kind: Repository
metadata: {{name: handbook}}
spec: {{url: "{url}", forge: gitea, secretRef: {{name: forge}}, interval: 1s}}
---
apiVersion: {api_version}
kind: Swarm
metadata: {{name: fixer}}
spec:
  budget: {{usd: 0.25}}
  workspace: {{repository: handbook}}
  trigger:
    events: [{{type: IssueLabeled, label: {label}}}, {{type: ChangesRequested}}]
  agents:
    - id: reader
      cmd: (echo {{{{input.event.comment}}}} | grep . || echo {{{{input.event.title}}}}) > request.md
      outputs: [request.md]
    - id: extractor
      deps: [reader]
      prompt: Extract from the request the number of days. Reply with a JSON object whose only key is "days".
      outputs: [days.json]
    - id: verifier    # the request must really say so
      deps: [reader, extractor]
      cmd: grep -w "$(tr -dc 0-9 < /inputs/extractor/days.json) days" /inputs/reader/request.md
    - id: editor
      deps: [extractor]
      cmd: sed -i "s/[0-9]* days/$(tr -dc 0-9 < /inputs/extractor/days.json) days/" README.md
  deliver: {{pullRequest: true}}
"""


def show_pull_request(terminal: Terminal, directory: Path, *, has_small_model: bool) -> None:
    with gitea.serving(directory, "you") as server:
        project = Project(server)
        _connect(project, terminal)
        terminal.say(
            "\nA model reads the request, and commands in the Sandbox check its answer and edit the file. For work on "
            "code, name a coding agent in their place, as in `harness: claude-code`."
        )
        if has_small_model:
            terminal.say("The small model cannot drive one.")
        issue, pull_request = _label(project, terminal)
        _review(pull_request, project, terminal)
        _merge(issue, pull_request, project, terminal)
        if terminal.pause:
            terminal.say(f"\nSee {project.url}/pulls/{pull_request}")
            terminal.say(f"To sign in there, the user is {server.administrator} and the password {server.password}")
            terminal.pause("Press Enter to stop and remove all of it.")


def _connect(project: Project, terminal: Terminal) -> None:
    project.create(README, _LABEL)
    terminal.create_secret(DEFAULT_NAMESPACE, "forge", LOOPBACK, {"token": project.add_bot()})
    terminal.say(f"Gitea serves {project.url}, and the Secret 'forge' has the token of its account {BOT}.")
    terminal.write("swarms/fixer.yaml", FIXER.format(api_version=API_VERSION, url=f"{project.url}.git", label=_LABEL))
    terminal.push("Work on the issues of the handbook")
    terminal.wait("swarm/fixer", '.status.conditions[?(@.type=="Ready")].status', "True")
    terminal.run("kubectl", "get", "repository/handbook", "swarm/fixer")


def _label(project: Project, terminal: Terminal) -> tuple[int, int]:
    """Returns the numbers of the issue and of its pull request."""
    issue = project.open_issue(ISSUE, _LABEL)
    terminal.say(f'\nYou open the issue "{ISSUE}" and label it {_LABEL}: {project.url}/issues/{issue}')
    run = _follow_next_run(terminal, "")
    terminal.quote("The README in the pull request", project.readme(terminal.field(run, ".status.branch")))
    return issue, int(terminal.field(run, ".status.pullRequest").rpartition("/")[2])


def _review(pull_request: int, project: Project, terminal: Terminal) -> None:
    first = terminal.field("swarm/fixer", ".status.lastRun.name")
    project.request_changes(pull_request, REVIEW)
    terminal.say(f'\nYou ask for changes: "{REVIEW}"')
    branch = terminal.field(_follow_next_run(terminal, first), ".status.branch")
    terminal.quote("The README after a second commit to the same pull request", project.readme(branch))


def _merge(issue: int, pull_request: int, project: Project, terminal: Terminal) -> None:
    def last_word() -> str | None:
        return next((each for each in project.comments(issue) if "was merged" in each), None)

    terminal.until(lambda: project.try_to_merge(pull_request), "Gitea did not merge the pull request")
    terminal.say(f"\nYou merge {project.url}/pulls/{pull_request}")
    comment = terminal.until(last_word, "The issue was not told of the merge")
    terminal.quote("The Swarm's comment on the issue", comment.rpartition("-->")[2].strip())
    terminal.run("omc", "spend", "--by", "pull-request")


def _follow_next_run(terminal: Terminal, last: str) -> str:
    """Returns it as kubectl names it."""

    def next_run() -> str | None:
        name = terminal.field("swarm/fixer", ".status.lastRun.name")
        return name if name != last else None

    name = terminal.until(next_run, "The Swarm fixer started no run")
    terminal.run("omc", "swarm", "status", name, "--watch")
    return f"swarmrun/{name}"
