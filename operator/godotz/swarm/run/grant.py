"""The grant: everything that a run may do, frozen and sealed by the operator. Workers act on nothing else."""

import re
from collections import Counter
from datetime import datetime, timedelta
from typing import AnyStr

from pydantic import Field, field_serializer

from godotz.api.agent import ASK_USER, UNCAGED_TOOLS, Placement, Role
from godotz.api.flow import SignOff
from godotz.api.sandbox import Limits
from godotz.api.swarm import Delivery, Memory, SwarmSpec
from godotz.api.values import Isolation, Json, digest, short_hash
from godotz.api.workspace import Service, WorkspaceRepository
from godotz.common.versioned import FrozenModel, Versioned
from godotz.ledger.shares import Share
from godotz.sandbox.permissions import Permissions
from godotz.swarm.payloads import VERSION, Node, ReviewGroup, Task, WorkflowPlan
from godotz.swarm.run.takers import Taker
from godotz.swarm.spec.graph import Output, ancestry
from godotz.tools.model import Description, Finding, Function, Launch
from godotz.trust.seal import Seal

READ_SKILL = "read_skill"
"""The built-in function of an agent that has skills and no harness."""
LONGEST_WAIT = timedelta(days=30)
# Editing these starts no run, and supersedes none.
_OPERATIONAL_FIELDS = (
    "suspend",
    "serial",
    "historyLimit",
    "failedRunsHistoryLimit",
    "ttlSecondsAfterFinished",
    "notify",
    "evaluation",
    "trigger",
    "description",
    "expose",
)


class Child(FrozenModel):
    swarm: str
    input: Json | None
    input_from: str | None
    seconds: int | None
    placement: Placement | None


class GrantedHarness(FrozenModel):
    name: str
    version: str | None
    model: str
    """The provider's own name for the first model of its route."""
    protocol: str
    forbidden: list[str]
    """Of shell and edit, those that its tools leave out."""


class Escalation(FrozenModel):
    """The fields of a step that are different on its `escalate` route."""

    alias: str
    prompt_tokens: int
    reply_tokens: int
    harness: GrantedHarness | None


class GrantedSkill(FrozenModel):
    name: str
    description: str
    archive: str
    """The digest of its folder, among the run's files."""


class TrustedSkill(FrozenModel):
    """A Skill as a run has got it. The policy may take it back."""

    name: str
    """The object's."""
    digest: str
    findings: list[Finding]
    """Of the scan, which the gate must go on accepting."""


class Step(FrozenModel):
    """An agent with its defaults filled in and its references resolved."""

    node: Node
    role: Role
    alias: str | None
    """None for a command that has no route."""
    prompt: str | None
    inputs: list[Output]
    outputs: list[str]
    output_schema: Json | None
    isolation: Isolation
    cmd: str | None
    permissions: Permissions | None
    """Of its command, harness or built-in tools."""
    tools: list[str]
    built_in_tools: list[str]
    judges: list[str]
    """The agents whose work it gives a score."""
    checks_schema_only: bool
    prints_its_output: bool = False
    """A command in the shared workspace that declares none, where a file of the default name may be anybody's."""
    child: Child | None = None
    needs_approval: list[str] = Field(default_factory=list)
    prompt_tokens: int = 128_000
    reply_tokens: int = 8192
    when: str | None = None
    for_each: str | None = None
    until: str | None = None
    sign_off: SignOff | None = None
    harness: GrantedHarness | None = None
    escalation: Escalation | None = None
    skills: list[GrantedSkill] = Field(default_factory=list)
    """Those that it gets as folders. The others are in its prompt."""
    prompt_warnings: list[str] = Field(default_factory=list)
    """For the run's log."""
    allowed_labels: list[str] = Field(default_factory=list)
    """If deliver.labels takes them from its output."""
    is_posted_as_review: bool = False
    takers: tuple[Taker, ...] = ()
    """Of its list of work items."""
    plan: str | None = None
    """An orchestrator's fixed output."""

    @property
    def plans_items(self) -> bool:
        """Whether a list in its output is a list of work items for others."""
        return self.role == "orchestrator" and not self.for_each

    @property
    def may_ask(self) -> bool:
        return ASK_USER in self.built_in_tools

    def needs_sandbox_for(self, function: str) -> bool:
        runs_no_code = function in (*UNCAGED_TOOLS, READ_SKILL) and function in self.built_in_tools
        return not runs_no_code and bool(self.permissions or self.tools)


class GrantedWorkspace(FrozenModel):
    repository: WorkspaceRepository | None = None
    commit: str = ""
    archive: str = ""
    lower_archive: str = ""
    """If set, `archive` has only .git and the files that differ from this one's. Only in a run of version 2."""
    base_commit: str = ""
    """That origin/<base> is at, on a pull request."""
    setup: str | None
    permissions: Permissions
    """Of the setup."""
    contents: str = ""
    """Tells apart the archives that one commit can give, such as those with and without submodules."""
    warnings: list[str] = Field(default_factory=list)
    """From fetching it, for the run's log."""
    setup_key: list[str] | None = None
    setup_scope: str = ""
    """Runs share a set-up only if this is the same, since a set-up runs whatever code its branch has."""
    services: list[Service] = Field(default_factory=list)
    agents_md: dict[str, str] = Field(default_factory=dict)
    """The digest of each AGENTS.md, by its path. On a pull request they are the base branch's."""


class GrantedTool(FrozenModel):
    digest: str
    launch: Launch
    description: Description
    described_by: str
    """The job whose result the descriptions are. A worker that meets others reports them there."""


class GrantedTrial(FrozenModel):
    change: Json | None
    rerouted: dict[str, Json]
    """The fields that it tries of a route, by alias."""
    scored: str | None = None
    """The agent whose output is scored. None in a child run."""
    expect: Json | None = None
    workspace: Json | None = None
    """The case's own. It and `env` are for the run, and for its child runs on the same repository."""
    env: dict[str, str] = Field(default_factory=dict)
    repository: str | None = None
    """The name or the URL of the one that `workspace` stands for."""
    base: str = "main"
    """The base branch, if the case is a pull request."""


class GrantedHead(FrozenModel):
    commit: str
    branch: str
    base: str
    is_fork: bool


class GrantedEvent(Versioned):
    """What has started the run on a forge. Its text is in the run's input."""

    ids: list[str]
    url: str
    """Of the repository."""
    number: int
    head: GrantedHead | None = None
    """If it is on a pull request."""
    earlier_run: str | None = None
    """The name of the run whose sessions this one continues."""
    last_comment: str = ""
    is_automatic: bool = False


class Grant(Versioned):
    version: int = VERSION
    """The run's. It is the lowest that will do, so that older workers can take what they understand."""
    spec_digest: str
    work_digest: str
    """Of the spec without its budget. A retry must have the same."""
    input: Json
    steps: dict[str, Step]
    sandbox: str | None
    tools: dict[str, GrantedTool]
    skills: list[TrustedSkill] = Field(default_factory=list)
    panels: list[ReviewGroup]
    workspace: GrantedWorkspace | None
    deliver: Delivery | None
    key_id: str
    token: str = Field(repr=False)
    nano_usd: int
    tokens: int
    tool_calls: int
    seconds: int
    issued_at: datetime
    parents: list[Share] = Field(default_factory=list)
    """The budgets of the runs above it, nearest first."""
    levels_left: int = 0
    """For child swarms."""
    inline_swarms: dict[str, Json] = Field(default_factory=dict)
    retry_of: str | None = None
    """The id of the run that it resumes."""
    is_uncached: bool = False
    """It does again what has been done before, so the gateway's cache must not answer."""
    trial: GrantedTrial | None = None
    memory: Memory | None = None
    memory_folder: str | None = None
    """Without one, it is named after the namespace."""
    held_notes: str | None = None
    """If it is within one of an agent's attempts: where its lasting notes wait until that attempt is chosen."""
    fail_fast: bool = True
    repository_name: str | None = None
    event: GrantedEvent | None = None
    is_for_fork: bool = False
    """It, or a run above it, works on a stranger's code, and so has no secrets."""

    @field_serializer("deliver")
    def _as_written(self, deliver: Delivery | None) -> Json | None:
        """An older worker refuses a field that it does not know, even an empty one."""
        return deliver.as_written() if deliver else None

    @property
    def aliases(self) -> list[str]:
        """Of the routes that its key may use."""
        aliases = {step.alias for step in self.steps.values()} | {self.memory.embedding_model if self.memory else None}
        aliases |= {step.escalation.alias for step in self.steps.values() if step.escalation}
        return sorted(filter(None, aliases))

    def step_for(self, task: Task) -> Step:
        """With the route, the window and the harness's model that this very try runs on."""
        step = self.steps[task.agent]
        return step.model_copy(update=dict(step.escalation)) if task.is_escalated and step.escalation else step

    @property
    def repository(self) -> WorkspaceRepository | None:
        return self.workspace.repository if self.workspace else None

    @property
    def limits(self) -> Limits:
        """The Sandbox's, as they were when the run started."""
        return self.permissions[0].limits

    @property
    def is_sandboxed(self) -> bool:
        return any(step.permissions or step.tools for step in self.steps.values())

    @property
    def permissions(self) -> list[Permissions]:
        """Of its agents and Tools."""
        own = [step.permissions for step in self.steps.values() if step.permissions]
        return own + [tool.launch.permissions for tool in self.tools.values()]

    def lineage(self, run_id: str, agent: str = "") -> list[tuple[str, str]]:
        return [(run_id, agent), *((share.run, share.agent) for share in self.parents)]

    def redact(self, content: AnyStr) -> AnyStr:
        for permissions in (
            Permissions(),
            *self.permissions,
            *([self.workspace.permissions] if self.workspace else []),
        ):
            content = permissions.redact(content, self.token)
        return content

    def holds_secret(self, content: bytes) -> bool:
        return self.redact(content) != content

    def functions(self, step: Step) -> dict[str, tuple[GrantedTool, Function]]:
        """By the name that the model calls: the function's own, unless two of the agent's tools share it."""
        offered = [
            (self.tools[name], function) for name in step.tools for function in self.tools[name].description.functions
        ]
        uses = Counter([*step.built_in_tools, *(_callable(function.name) for _, function in offered)])
        return {
            _callable(
                function.name if uses[_callable(function.name)] == 1 else f"{tool.launch.name}_{function.name}"
            ): (tool, function)
            for tool, function in offered
        }

    def needs_approval(self, step: Step, called: str) -> bool:
        if found := self.functions(step).get(called):
            launch = found[0].launch
            function = found[1]
            return launch.spec.needs_approval or bool(
                {launch.name, f"{launch.name}/{function.name}"} & set(step.needs_approval)
            )
        return called in step.built_in_tools and called in step.needs_approval

    def last_of(self, agents: list[str]) -> list[str]:
        """Those among them that no other of them waits for."""
        before = self._ancestry
        return [id_ for id_ in agents if not any(id_ in before[other] for other in agents)]

    @property
    def deadline(self) -> datetime:
        """If it never waits for a person."""
        return self.issued_at + timedelta(seconds=self.seconds)

    @property
    def last_moment(self) -> datetime:
        steps = self.steps.values()
        may_wait = any(step.child or step.needs_approval or step.sign_off or step.may_ask for step in steps)
        may_wait |= any(tool.launch.spec.needs_approval for tool in self.tools.values())
        return self.deadline + LONGEST_WAIT * may_wait

    def workflow_plan(self, share: int | None = None) -> WorkflowPlan:
        """`share` is what its parent leaves it of the tool calls."""
        tool_calls = self.tool_calls if share is None else min(self.tool_calls, share)
        callers = [
            step.node for step in self.steps.values() if step.child or step.harness or step.tools or step.built_in_tools
        ]
        before = self._ancestry

        def comes_before(one: Node, other: Node) -> bool:
            """One item's attempts are reviewed while another's are still being made."""
            return one.id in before[other.id] and not (one.item_sources and other.flow and other.flow.chooses)

        rivals = {
            node.id: sum(
                other.most_at_once
                for other in callers
                if other is not node and not comes_before(other, node) and not comes_before(node, other)
            )
            for node in callers
            if node.is_child or node.is_session
        }
        nodes = [step.node for step in self.steps.values()]
        return WorkflowPlan(nodes, self.seconds, tool_calls, self.panels, rivals, self.fail_fast)

    @property
    def _ancestry(self) -> dict[str, set[str]]:
        return ancestry({id_: step.node.deps for id_, step in self.steps.items()})


def _callable(name: str) -> str:
    """As providers want a function's name."""
    plain = re.sub(r"[^-A-Za-z0-9_]", "_", name)
    return plain if len(plain) <= 64 else f"{plain[:55]}_{short_hash(name, 8)}"


def spec_digest(spec: SwarmSpec) -> str:
    return digest({field: value for field, value in spec.as_written().items() if field not in _OPERATIONAL_FIELDS})


def run_token(seal: Seal, run_id: str) -> str:
    """Derived, so that it can be revoked from the run's name alone."""
    return "sk-godotz-run-" + seal.derive(f"token of {run_id}").hex()
