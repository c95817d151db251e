"""A Swarm's benchmark, and what a Mutation would change."""

from typing import Annotated

from pydantic import Field

from godotz.api.base import Model, Rule
from godotz.api.values import COMMIT_ID, Dollars, Environment, FreeForm, ModelName, ObjectName, matching, published

SCORERS = ("exact", "contains", "regex", "schema", "cmd", "judge")
MOST_CASES = 200
BUILT_IN_LOOP = "none"
"""In place of a harness's name."""

# It starts with a letter, so that it is never taken for a case's number.
_NAME = "[a-z]([-a-z0-9]*[a-z0-9])?"
CaseName = Annotated[
    str, published(_NAME, 63), matching(_NAME, "a case's name; start with a letter, and use a-z, 0-9 and '-'")
]
Commit = Annotated[str, published(COMMIT_ID, 40), matching(COMMIT_ID, "a full commit id, as `git rev-parse` prints it")]


class Expectation(Model):
    exact: str | None = Field(None, max_length=100_000)
    """The output is this, but for white space around it."""
    contains: str | None = Field(None, min_length=1, max_length=100_000)
    """The output has this in it."""
    regex: str | None = Field(None, min_length=1, max_length=2000)
    """The output has a match of this Python regular expression."""
    schema_: FreeForm | None = None
    """The output is JSON that matches this JSON Schema."""
    cmd: str | None = Field(None, min_length=1, max_length=100_000)
    """This command exits with 0. It runs in the Sandbox, on the edited workspace, with the output as its input."""
    judge: str | None = Field(None, min_length=1, max_length=100_000)
    """A rubric by which judgeModel scores the output from 0 to 1."""

    rules = (
        Rule(
            f"a case has one scorer; set exactly one of {', '.join(SCORERS)}",
            f"[{', '.join(f'has(self.{name})' for name in SCORERS)}].exists_one(x, x)",
            lambda expect: len(expect.as_written()) == 1,
        ),
    )


class CaseWorkspace(Model):
    commit: Commit | None = None
    """The commit of the Swarm's repository to work on."""
    base_commit: Commit | None = None
    """For a pull request whose head is commit: where its base branch was. That is origin/<input.event.base>."""
    files: dict[str, str] | None = Field(None, max_length=100)
    """Texts by their paths, in place of the Swarm's repository, set-up and services. One that starts with #! is
    executable."""
    changes: dict[str, str] | None = Field(None, max_length=100)
    """For a pull request: the files that it adds or replaces, as a second commit. origin/<input.event.base> has the
    first."""
    setup: str | None = Field(None, min_length=1, max_length=100_000)
    """A shell command in place of the Swarm's workspace.setup."""

    rules = (
        Rule(
            "a case's workspace is a commit or some files; set exactly one of commit and files",
            "has(self.commit) != has(self.files)",
            lambda workspace: (workspace.commit is None) != (workspace.files is None),
        ),
        Rule(
            "baseCommit goes with commit; add that, or remove baseCommit",
            "!has(self.baseCommit) || has(self.commit)",
            lambda workspace: not workspace.base_commit or bool(workspace.commit),
            field="baseCommit",
        ),
        Rule(
            "changes go on top of files; add those, or remove changes",
            "!has(self.changes) || has(self.files)",
            lambda workspace: workspace.changes is None or workspace.files is not None,
            field="changes",
        ),
    )


class Case(Model):
    name: CaseName | None = None
    """What commands and reports call it. Absent: its number, counted from 0."""
    input: FreeForm
    """Replaces keys of the Swarm's input. Its key event stands for the forge's event or the trigger's message."""
    workspace: CaseWorkspace | None = None
    """What its agents find in /workspace. Absent: the Swarm's workspace, as it is when the case runs."""
    env: Environment = Field(default_factory=dict)
    """Replaces keys of the Swarm's env, such as a test command that does not suit the case's files."""
    expect: Expectation
    """How the output is scored."""
    held_out: bool = False
    """No proposer sees it. If there are such cases, the gain is measured on them."""


class EvaluationBudget(Model):
    usd: Dollars = 5
    """US dollars for all runs of one Mutation or one `omc eval` command, within the key's own budget."""


class Evaluation(Model):
    cases: list[Case] = Field(min_length=1, max_length=MOST_CASES)
    """Each is run once with the Swarm as it is, and once as a Mutation would have it."""
    agent: str | None = Field(None, max_length=63)
    """Whose first output is scored. Absent: the last worker or orchestrator in agents."""
    judge_model: ModelName = "omp/critic"
    """For cases with a judge. It must be of another family than the agents."""
    budget: EvaluationBudget = Field(default_factory=EvaluationBudget)
    """A verification that runs out of it is Inconclusive."""
    max_concurrency: int = Field(2, ge=1, le=32)
    """How many cases are under way at once."""


class Target(Model):
    kind: str = Field(min_length=1, max_length=63)
    """Swarm, ModelRoute, or ConfigMap for a prompt or skill. Any other is Forbidden."""
    name: ObjectName
    """In the same namespace, unless it is a ModelRoute."""


class Change(Model):
    target: Target
    """What to change."""
    patch: FreeForm
    """A merge patch on its spec, or on a ConfigMap's top level. Agents merge by id, and $patch: delete removes one."""


class Trial(Model):
    case: int = Field(ge=0, lt=MOST_CASES)
    """Which of the Swarm's evaluation.cases gives the input and the scorer, counted from 0."""
    case_name: CaseName | None = None
    """The name that this case must have, so that an edit of the evaluation cannot put another in its place."""
    usd: Dollars | None = None
    """Lowers the run's budget."""
    change: Change | None = None
    """What to try, as in a Mutation. Absent: the Swarm as it is."""
    harnesses: dict[str, str] | None = Field(None, max_length=256)
    """Other harnesses to try, by agent, or none for the built-in loop. Refused where Swarms must be signed."""


def case_label(number: int, name: str | None) -> str:
    return name or str(number)
