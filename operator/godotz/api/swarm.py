from typing import Annotated, Literal

from pydantic import Field

from godotz.api.agent import ASK_USER, Agent, Concurrency, Placement, Rounds, Seconds
from godotz.api.base import Column, Model, Observed, Resource, Rule, Spec, Status
from godotz.api.delivery import Delivery as Delivery
from godotz.api.evaluation import Evaluation
from godotz.api.gitsource import SecretRef
from godotz.api.mutation import FieldChange
from godotz.api.skill_folder import MOST_FOLDERS, SkillFolder
from godotz.api.trigger import Trigger as Trigger
from godotz.api.values import (
    Dollars,
    Duration,
    Environment,
    FreeForm,
    Isolation,
    ModelName,
    NamespaceName,
    ObjectName,
    VariableName,
    matching,
    published,
)
from godotz.api.workspace import Workspace, WorkspaceRepository

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Cancelled"]

LONGEST_TTL = 2**31 - 1

_CRON = r"([-0-9A-Za-z*,/?]+ +){4}[-0-9A-Za-z*,/?]+|@(hourly|daily|weekly|monthly|yearly)|@every [1-9][0-9]*[smhd]"
Cron = Annotated[str, published(_CRON, 200), matching(_CRON, "a schedule such as '0 3 * * *' or @daily")]
Event = Literal["Succeeded", "Failed", "Cancelled", "Blocked", "AwaitingApproval"]


class RunBudget(Model):
    usd: Dollars = 5
    """US dollars, within the key's own budget."""
    tokens: int = Field(2_000_000, ge=1, le=10**12)
    """Input and output tokens together, without those read from a provider's prompt cache. With a harness, the
    default is 20,000,000."""
    seconds: Seconds = 3600
    """Time from start to end, without the waits for an approval. With a harness, the default is 14,400."""
    tool_calls: int = Field(500, ge=0, le=100_000)
    """Calls of tools by all agents together. With a harness, the default is 5,000."""


# A coding agent makes hundreds of calls, each with its whole conversation. Its dollars stay as they are.
_HARNESS_BUDGET = {"tokens": 20_000_000, "seconds": 14_400, "tool_calls": 5000}


class Notification(Model):
    webhook_secret_ref: SecretRef
    """A Secret in the Swarm's namespace, whose key url is a webhook such as Slack's."""
    events: list[Event] = Field(["Failed", "Blocked", "AwaitingApproval"], max_length=5)
    """What to tell. Blocked is for the Swarm, and for a run that the policy has stopped."""


class Memory(Model):
    top: int = Field(5, ge=0, le=50)
    """How many of the best matches enter each agent's prompt, as data."""
    min_relevance: float = Field(0.2, ge=0, le=1)
    """Matches below this are left out."""
    half_life: Duration = "30d"
    """What its agents remember fades by half in this time, unless it is recalled."""
    embedding_model: ModelName | None = None
    """A route for embeddings, so that a paraphrase matches. Absent: only words match."""
    project: NamespaceName | None = None
    """Its folder in the vault. Absent: the Swarm's name."""


class Defaults(Model):
    model: ModelName | None = None
    """The model of agents that name none. Absent: omp/<role>."""
    max_concurrency: Concurrency = 4
    """How many work items one agent handles at once."""
    timeout_seconds: Seconds = 300
    """How long one try of an agent may take for one work item, the waits for a provider included."""
    isolation: Isolation = "rcopy"
    """The isolation mode. Any but rcopy needs a Sandbox that permits it."""
    placement: Placement | None = None
    """Which workers take the agents. Absent: any."""


class SwarmSpec(Spec):
    version: Literal["1"] | None = None
    """Version of the swarm file format."""
    name: ObjectName | None = None
    """Name of a bare swarm file's Swarm. In a manifest it must equal metadata.name."""
    description: str | None = Field(None, min_length=1, max_length=1024)
    """What the Swarm does, for people who list Swarms or start a run."""
    expose: bool = False
    """Offers it to other agents over MCP, A2A and AG-UI, with its description and inputSchema. A caller still needs
    the right to start runs."""
    virtual_key: ObjectName = "default"
    """The VirtualKey, in the same namespace, that pays for the runs."""
    budget: RunBudget = Field(default_factory=RunBudget)
    """Ceilings for each run."""
    sandbox: ObjectName | None = None
    """The Sandbox that cmd and tools run under. The Swarm is Blocked until it is signed. Absent: with
    workspace.repository, the one named default."""
    workspace: Workspace | None = None
    """What cmd and tools find in /workspace. An agent's edits there become its output changes.patch."""
    deliver: Delivery | None = None
    """What becomes of a run that has succeeded: a branch with its edits, a pull request, comments and labels."""
    notify: Notification | None = None
    """Calls a webhook when a run ends or the Swarm is blocked."""
    max_rounds: Rounds = 2
    """How often work may be sent back by its critics and verifiers."""
    max_depth: int = Field(3, ge=0, le=8)
    """How many levels of child swarms there may be below a run."""
    env: Environment = Field(default_factory=dict)
    """Variables for every cmd. Agents inherit nothing from the host."""
    secrets: list[VariableName] = Field(default_factory=list, max_length=64)
    """Keys of Secrets in the Swarm's namespace that every cmd gets as variables, if the Sandbox permits them.
    Under the name of a provider's key, such as ANTHROPIC_API_KEY, it gets the run's key."""
    input: FreeForm | None = None
    """What the agents are to work on. With it the Swarm runs once per change of its spec; without it the
    Swarm is a template for SwarmRuns."""
    input_schema: FreeForm | None = None
    """A JSON Schema for a run's input, whose defaults are filled in. A run whose input does not match fails as
    InvalidInput before anything is spent."""
    schedule: Cron | None = None
    """Runs it at these times, and not on each change: five cron fields, @daily and the like, or @every 90m."""
    trigger: Trigger | None = None
    """Runs it once for each message or event of a forge, and not on each change. That is the input's key event."""
    memory: Memory | None = None
    """Lets its agents recall, and use the memory tools, within the namespace. Each run goes into the daily recap."""
    time_zone: str = Field("UTC", min_length=1, max_length=64)
    """The schedule's, such as Europe/Berlin."""
    overlap: Literal["Skip", "Queue", "Replace", "Allow"] = "Skip"
    """What the schedule does when its last run is still under way. Queue keeps one run waiting."""
    defaults: Defaults = Field(default_factory=Defaults)
    """What agents inherit."""
    agents: list[Agent] = Field(min_length=1, max_length=256)
    """The graph. An agent starts as soon as its deps have finished."""
    skill_folders: list[SkillFolder] = Field(default_factory=list, max_length=MOST_FOLDERS)
    """The files of the folders that agents name in skills. GitSource and omc fill it in."""
    fail_fast: bool = True
    """If false, the branches and work items that do not need a failed agent finish. The run still fails."""
    allow_same_family: bool = False
    """Lets every critic share a model family with what it reviews, for teams with one provider."""
    evaluation: Evaluation | None = None
    """The benchmark by which Mutations of the Swarm, its prompts and its routes are measured."""
    history_limit: int = Field(10, ge=1, le=1000)
    """How many succeeded or cancelled runs to keep, with their files, of those that the Swarm started itself."""
    failed_runs_history_limit: int | None = Field(None, ge=1, le=1000)
    """How many failed ones to keep beside those. Absent: as many as historyLimit."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=LONGEST_TTL)
    """How long after its end a run that was started by hand is deleted, with its files. Absent: never."""
    suspend: bool = False
    """Starts no run. Runs under way go on."""

    rules = (
        Rule(
            "two agents have the same id; rename one",
            "self.agents.all(a, self.agents.exists_one(b, a.id == b.id))",
            field="agents",  # the graph's own check says which two
            is_costly=True,  # seconds, for 200 agents
        ),
        Rule(
            "deliver pushes a workspace's edits; add workspace.git or workspace.repository, or remove deliver",
            "!has(self.deliver) || has(self.workspace) && (has(self.workspace.git) || has(self.workspace.repository))",
            lambda spec: not spec.deliver or spec.has_checkout,
            field="deliver",
        ),
        Rule(
            "trigger.events are those of a Repository; name one in workspace.repository",
            "!has(self.trigger) || !has(self.trigger.events) || has(self.workspace) && has(self.workspace.repository)",
            lambda spec: not (spec.trigger and spec.trigger.events) or bool(spec.repository_name),
            field="trigger",
        ),
    )

    @property
    def repository(self) -> WorkspaceRepository | None:
        """That of workspace.git."""
        return self.workspace.git_at_ref if self.workspace else None

    @property
    def repository_name(self) -> str | None:
        return self.workspace.repository if self.workspace else None

    @property
    def sandbox_name(self) -> str | None:
        needs_default = self.repository_name and any(agent.is_sandboxed for agent in self.agents)
        return self.sandbox or ("default" if needs_default else None)

    @property
    def has_checkout(self) -> bool:
        return bool(self.repository or self.repository_name)

    @property
    def uses_flow(self) -> bool:
        return self.input_schema is not None or not self.fail_fast or any(agent.uses_flow for agent in self.agents)

    @property
    def has_harness(self) -> bool:
        return any(agent.harness for agent in self.agents)

    @property
    def needs_version_2(self) -> bool:
        """It has a field that a worker of version 1 would ignore."""
        in_parts = any(part and part.needs_version_2 for part in (self.workspace, self.deliver))
        in_parts |= any(ASK_USER in agent.tools for agent in self.agents)
        in_parts |= any(agent.description or agent.plan for agent in self.agents)
        return self.uses_flow or self.has_harness or in_parts

    @property
    def effective_budget(self) -> RunBudget:
        return self.harness_budget if self.has_harness else self.budget

    @property
    def harness_budget(self) -> RunBudget:
        written = {name: getattr(self.budget, name) for name in self.budget.model_fields_set}
        return self.budget.model_copy(update=_HARNESS_BUDGET | written)

    def timeout_of(self, agent: Agent) -> int:
        has_no_default = agent.harness and "timeout_seconds" not in self.defaults.model_fields_set
        return agent.timeout_seconds or (
            self.effective_budget.seconds if has_no_default else self.defaults.timeout_seconds
        )

    def skill_folder(self, path: str) -> SkillFolder | None:
        return next((folder for folder in self.skill_folders if folder.path == path), None)

    def isolation_of(self, agent: Agent) -> Isolation:
        return agent.isolation or self.defaults.isolation

    def shares_workspace(self, agent: Agent) -> bool:
        return agent.is_sandboxed and self.isolation_of(agent) != "rcopy"

    def writes_shared_files(self, agent: Agent) -> bool:
        """Then two of its tasks at once would overwrite each other's outputs."""
        return self.shares_workspace(agent) and bool(agent.is_command and agent.outputs)

    def placement_of(self, agent: Agent) -> Placement:
        return agent.placement or self.defaults.placement or Placement()

    def model_of(self, agent: Agent) -> str:
        return agent.model or self.defaults.model or f"omp/{agent.effective_role}"

    def models_of(self, agent: Agent) -> list[str]:
        """With the one that it may escalate to."""
        return [self.model_of(agent), *filter(None, [agent.escalate])]


class LastRun(Observed):
    name: str
    """Name of the SwarmRun."""
    phase: Phase
    """Its phase."""
    cost_usd: float | None = None
    """What it has cost. To the cent while it runs."""


class MergedPullRequest(Observed):
    number: int
    """On the forge."""
    url: str
    """Its address."""
    cost_usd: float
    """Of all of this Swarm's runs on it, and on the issue that it was opened for."""


class PullRequests(Observed):
    opened: int = 0
    """How many the Swarm has opened."""
    merged: int = 0
    """How many of those were merged."""
    closed: int = 0
    """How many were closed without a merge."""
    merged_cost_usd: float = 0
    """What the merged ones have cost together."""
    last_merged: list[MergedPullRequest] = Field(default_factory=list)
    """The last 20, newest first. `omc spend --by pull-request` has all."""


class SwarmStatus(Status):
    last_run: LastRun | None = None
    """The newest run."""
    next_run_at: str | None = None
    """When the schedule next starts one."""
    pull_requests: PullRequests | None = None
    """What has become of those that it has opened on its Repository."""
    promoted: list[FieldChange] | None = None
    """Where what runs differs from spec, because of a promotion or a rollback that git does not have yet."""


class Swarm(Resource):
    """A graph of agents with a budget. Each execution of it is a SwarmRun."""

    namespaced = True
    # Leaves room for a run's suffix within a label's 63 characters.
    max_name_length = 52
    columns = (
        Column("Last run", ".status.lastRun.name"),
        Column("Phase", ".status.lastRun.phase"),
        Column("Cost", ".status.lastRun.costUSD", "number"),
        Column("Description", ".spec.description", priority=1),
    )

    spec: SwarmSpec
    """The agents, their input and their limits."""
    status: SwarmStatus = Field(default_factory=SwarmStatus)
    """Whether it can run, and how its last run went."""
