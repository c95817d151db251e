"""A Swarm's benchmark, and what a Mutation would change."""

from pydantic import Field

from godotz.api.base import Model, Rule
from godotz.api.values import Dollars, FreeForm, ModelName, ObjectName

_SCORERS = ("exact", "contains", "regex", "schema", "cmd", "judge")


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
            f"a case has one scorer; set exactly one of {', '.join(_SCORERS)}",
            f"[{', '.join(f'has(self.{name})' for name in _SCORERS)}].exists_one(x, x)",
            lambda expect: len(expect.as_written()) == 1,
        ),
    )


class Case(Model):
    input: FreeForm
    """Replaces keys of the Swarm's input."""
    expect: Expectation
    """How the output is scored."""
    held_out: bool = False
    """No proposer sees it. If there are such cases, the gain is measured on them."""


class EvaluationBudget(Model):
    usd: Dollars = 5
    """US dollars for all runs of one verification, within the key's own budget."""


class Evaluation(Model):
    cases: list[Case] = Field(min_length=1, max_length=200)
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
    case: int = Field(ge=0, lt=200)
    """Which of the Swarm's evaluation.cases gives the input and the scorer, counted from 0."""
    usd: Dollars | None = None
    """Lowers the run's budget."""
    change: Change | None = None
    """What to try, as in a Mutation. Absent: the Swarm as it is."""
