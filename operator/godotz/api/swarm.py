from typing import Annotated, Literal, cast, get_args

from pydantic import Field

from godotz.api.base import Column, Model, Observed, Resource, Rule, Spec, Status
from godotz.api.gitsource import Branch, GitUrl, SecretRef
from godotz.api.values import (
    DataKey,
    Digest,
    Dollars,
    Environment,
    FreeForm,
    HttpUrl,
    Isolation,
    ModelName,
    ObjectName,
    VariableName,
    matching,
    published,
)

Role = Literal["orchestrator", "worker", "critic", "arbiter", "verifier"]
Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Cancelled"]

BUILT_IN_TOOLS = ("read", "search", "edit", "shell")

_AGENT_ID = r"[A-Za-z0-9][-A-Za-z0-9_]*"
_SEGMENT = r"[A-Za-z0-9_][-A-Za-z0-9._]*"
_FILE_NAME = rf"{_SEGMENT}(/{_SEGMENT})*"

AgentId = Annotated[
    str, published(_AGENT_ID, 63), matching(_AGENT_ID, "an agent's id; use letters, digits, '-' and '_'")
]
FileName = Annotated[
    str,
    published(_FILE_NAME, 200),
    matching(_FILE_NAME, "a relative file name such as plan.json or docs/notes.md"),
]
_BRANCH_TEMPLATE = r"([A-Za-z0-9_]|[{][{]run[}][}])([-A-Za-z0-9._/]|[{][{]run[}][}])*"
BranchTemplate = Annotated[
    str, published(_BRANCH_TEMPLATE, 200), matching(_BRANCH_TEMPLATE, "a branch such as godotz/{{run}}")
]
_CRON = r"([-0-9A-Za-z*,/?]+ +){4}[-0-9A-Za-z*,/?]+|@(hourly|daily|weekly|monthly|yearly)|@every [1-9][0-9]*[smhd]"
Cron = Annotated[str, published(_CRON, 200), matching(_CRON, "a schedule such as '0 3 * * *' or @daily")]
ForgeKind = Literal["github", "gitlab", "gitea"]
Rounds = Annotated[int, Field(ge=0, le=20)]
Concurrency = Annotated[int, Field(ge=1, le=1000)]
Seconds = Annotated[int, Field(ge=1, le=30 * 86400)]


class ConfigMapKeyRef(Model):
    name: ObjectName
    """Name of a ConfigMap in the Swarm's namespace."""
    key: DataKey | None = None
    """Key within the ConfigMap. Absent: its only key."""
    digest: Digest | None = None
    """Pins the text. Required where Swarms must be signed, because a ConfigMap is not."""


class RunBudget(Model):
    usd: Dollars = 5
    """US dollars, within the key's own budget."""
    tokens: int = Field(2_000_000, ge=1, le=10**12)
    """Input and output tokens together."""
    seconds: Seconds = 3600
    """Time from start to end."""
    tool_calls: int = Field(500, ge=0, le=100_000)
    """Calls of tools by all agents together."""


class WorkspaceRepository(Model):
    url: GitUrl
    """The repository, over HTTPS or SSH. A path works only in the trust domain `local`."""
    ref: Branch = "main"
    """A branch, a tag or a full commit id."""
    secret_ref: SecretRef | None = None
    """Credentials in the Swarm's namespace, as for a GitSource. No agent or worker sees them."""


class Workspace(Model):
    git: WorkspaceRepository
    """Fetched once, when a run starts."""
    setup: str | None = Field(None, min_length=1, max_length=100_000)
    """A shell command that prepares the workspace and the home folder, in the Sandbox. Each worker runs it once
    for a commit."""


class Delivery(Model):
    branch: BranchTemplate = "godotz/{{run}}"
    """A new branch for the run's edits. {{run}} stands for the run's name."""
    pull_request: bool = False
    """Also opens a pull request, with the token, bearerToken or password of the workspace's Secret."""
    forge: ForgeKind | None = None
    """Whose API that is. Known for github.com, gitlab.com and codeberg.org."""
    api_url: HttpUrl | None = None
    """Absent: the forge's usual place on the repository's host."""


class Notification(Model):
    webhook_secret_ref: SecretRef
    """A Secret in the Swarm's namespace, whose key url is a webhook such as Slack's."""
    events: list[Literal["Succeeded", "Failed", "Cancelled", "Blocked"]] = Field(["Failed", "Blocked"], max_length=4)
    """What to tell. Blocked is for the Swarm, and for a run that the policy has stopped."""


class Defaults(Model):
    model: ModelName | None = None
    """The model of agents that name none. Absent: omp/<role>."""
    max_concurrency: Concurrency = 4
    """How many work items one agent handles at once."""
    timeout_seconds: Seconds = 300
    """How long an agent may take for one work item, retries included."""
    isolation: Isolation = "rcopy"
    """The isolation mode. Any but rcopy needs a Sandbox that permits it."""


class Agent(Model):
    id: AgentId
    """The name that deps, inputs and outputs know it by."""
    role: Role | None = None
    """What the agent is for. Absent: the id if that is a role's name, else worker."""
    model: ModelName | None = None
    """A route's alias, or the bare name of a model that a route serves."""
    prompt: str | None = Field(None, min_length=1)
    """The system prompt, or the path of a .md or .txt file that GitSource and omc read beside the YAML.
    Absent: the role's own prompt."""
    prompt_from: ConfigMapKeyRef | None = None
    """The system prompt from a ConfigMap, which is the way under Flux and Argo CD."""
    skills: list[ObjectName] = Field(default_factory=list, max_length=32)
    """ConfigMaps whose texts are added to the prompt. Refused where Swarms must be signed."""
    cmd: str | None = Field(None, min_length=1, max_length=100_000)
    """A shell command to run in the Sandbox, in place of a model call. {{input.KEY}}, {{outputs.NAME}}, {{item}}
    and {{run}} stand for values, which stay text."""
    tools: list[ObjectName] = Field(default_factory=list, max_length=64)
    """What the model may call: read, search, edit and shell, and Tools in the Swarm's namespace."""
    env: Environment = Field(default_factory=dict)
    """Variables for cmd, on top of the Swarm's."""
    secrets: list[VariableName] = Field(default_factory=list, max_length=64)
    """Secrets for cmd, on top of the Swarm's."""
    deps: list[AgentId] = Field(default_factory=list, max_length=256)
    """Agents that must finish first."""
    inputs: list[Annotated[str, Field(min_length=1, max_length=300)]] | None = Field(None, max_length=256)
    """Outputs of earlier agents, as <file> or <agent>.outputs.<file>, with globs. Absent: all outputs of
    its deps."""
    outputs: list[FileName] = Field(default_factory=list, max_length=64)
    """The file that the reply becomes, or the files that cmd writes in its workspace; a .json file must parse.
    Absent: output.md, which for cmd is what it prints."""
    schema_: FreeForm | None = None
    """A JSON Schema that the .json output must match."""
    slice: int | None = Field(None, ge=0, le=255)
    """Takes work items [slice::n], where n agents share the list."""
    max_concurrency: Concurrency | None = None
    """Overrides defaults.maxConcurrency."""
    timeout_seconds: Seconds | None = None
    """Overrides defaults.timeoutSeconds."""
    isolation: Isolation | None = None
    """Overrides defaults.isolation."""
    allow_same_family: bool = False
    """Lets this critic share a model family with what it reviews."""
    max_rounds: Rounds | None = None
    """Overrides the Swarm's maxRounds for the work that this agent reviews."""
    quorum: int | None = Field(None, ge=1, le=256)
    """How many of the critics that review the same work must accept it. Absent: more than half."""

    rules = (
        Rule(
            "an agent has one prompt; keep either prompt or promptFrom",
            "!(has(self.prompt) && has(self.promptFrom))",
            lambda agent: not (agent.prompt and agent.prompt_from),
            field="promptFrom",
        ),
        Rule(
            "a model's reply becomes one file; declare one output, or split the agent",
            "has(self.cmd) || !has(self.outputs) || size(self.outputs) <= 1",
            lambda agent: bool(agent.cmd) or len(agent.outputs) <= 1,
            field="outputs",
        ),
        Rule(
            "tools are for a model, and cmd runs in place of one; keep either",
            "!(has(self.cmd) && has(self.tools) && size(self.tools) > 0)",
            lambda agent: not (agent.cmd and agent.tools),
            field="tools",
        ),
    )

    @property
    def effective_role(self) -> Role:
        return self.role or (cast(Role, self.id) if self.id in get_args(Role) else "worker")

    @property
    def output_names(self) -> list[str]:
        return self.outputs or ["output.md"]

    @property
    def gated_tools(self) -> list[str]:
        return [name for name in dict.fromkeys(self.tools) if name not in BUILT_IN_TOOLS]

    @property
    def checks_schema_only(self) -> bool:
        """A verifier that holds the work that it reviews against its schema, and needs no model."""
        says_more = self.cmd or self.tools or self.prompt or self.prompt_from or self.model
        return self.effective_role == "verifier" and self.schema_ is not None and bool(self.deps) and not says_more

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.cmd or self.tools)


def is_prompt_path(prompt: str) -> bool:
    """Whether a prompt names a file. A sentence that happens to end in a file's name does not."""
    line = prompt.strip()
    if "\n" in line or not line.endswith((".md", ".txt")):
        return False
    first_word, *other_words = line.split()
    return not other_words or "/" in first_word


class SwarmSpec(Spec):
    version: Literal["1"] | None = None
    """Version of the swarm file format."""
    name: ObjectName | None = None
    """Name of a bare swarm file's Swarm. In a manifest it must equal metadata.name."""
    virtual_key: ObjectName = "default"
    """The VirtualKey, in the same namespace, that pays for the runs."""
    budget: RunBudget = Field(default_factory=RunBudget)
    """Ceilings for each run."""
    sandbox: ObjectName | None = None
    """The Sandbox that cmd and tools run under. The Swarm is Blocked until it is signed."""
    workspace: Workspace | None = None
    """What cmd and tools find in /workspace. An agent's edits there become its output changes.patch."""
    deliver: Delivery | None = None
    """Pushes the edits of a run that has succeeded, unless there are none."""
    notify: Notification | None = None
    """Calls a webhook when a run ends or the Swarm is blocked."""
    max_rounds: Rounds = 2
    """How often work may be sent back by its critics and verifiers."""
    env: Environment = Field(default_factory=dict)
    """Variables for every cmd. Agents inherit nothing from the host."""
    secrets: list[VariableName] = Field(default_factory=list, max_length=64)
    """Keys of Secrets in the Swarm's namespace that every cmd gets as variables, if the Sandbox permits them.
    Under the name of a provider's key, such as ANTHROPIC_API_KEY, it gets the run's key."""
    input: FreeForm | None = None
    """What the agents are to work on. With it the Swarm runs once per change of its spec; without it the
    Swarm is a template for SwarmRuns."""
    schedule: Cron | None = None
    """Runs it at these times, and not on each change: five cron fields, @daily and the like, or @every 90m."""
    time_zone: str = Field("UTC", min_length=1, max_length=64)
    """The schedule's, such as Europe/Berlin."""
    overlap: Literal["Skip", "Queue", "Replace", "Allow"] = "Skip"
    """What the schedule does when its last run is still under way. Queue keeps one run waiting."""
    defaults: Defaults = Field(default_factory=Defaults)
    """What agents inherit."""
    agents: list[Agent] = Field(min_length=1, max_length=256)
    """The graph. An agent starts as soon as its deps have finished."""
    allow_same_family: bool = False
    """Lets every critic share a model family with what it reviews, for teams with one provider."""
    history_limit: int = Field(10, ge=1, le=1000)
    """How many finished runs to keep, with their files, of those that the Swarm started itself."""
    suspend: bool = False
    """Starts no run. Runs under way go on."""

    rules = (
        Rule(
            "two agents have the same id; rename one",
            "self.agents.all(a, self.agents.exists_one(b, a.id == b.id))",
            field="agents",  # the graph's own check says which two
        ),
        Rule(
            "deliver pushes a workspace's edits; add workspace, or remove deliver",
            "!has(self.deliver) || has(self.workspace)",
            lambda spec: not spec.deliver or bool(spec.workspace),
            field="deliver",
        ),
    )

    def model_of(self, agent: Agent) -> str:
        return agent.model or self.defaults.model or f"omp/{agent.effective_role}"


class LastRun(Observed):
    name: str
    """Name of the SwarmRun."""
    phase: Phase
    """Its phase."""
    cost_usd: float | None = None
    """What it has cost."""


class SwarmStatus(Status):
    last_run: LastRun | None = None
    """The newest run."""
    next_run_at: str | None = None
    """When the schedule next starts one."""


class Swarm(Resource):
    """A graph of agents with a budget. Each execution of it is a SwarmRun."""

    namespaced = True
    # Leaves room for a run's suffix within a label's 63 characters.
    max_name_length = 52
    columns = (
        Column("Last run", ".status.lastRun.name"),
        Column("Phase", ".status.lastRun.phase"),
        Column("Cost", ".status.lastRun.costUSD", "number"),
    )

    spec: SwarmSpec
    """The agents, their input and their limits."""
    status: SwarmStatus = Field(default_factory=SwarmStatus)
    """Whether it can run, and how its last run went."""
