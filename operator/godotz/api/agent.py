"""One agent of a Swarm."""

import json
import re
from typing import Annotated, Literal, Self, cast, get_args

from pydantic import AfterValidator, Field, PrivateAttr, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from godotz.api import child_command
from godotz.api.base import Model, Rule
from godotz.api.flow import Expression, Repeat, SignOff
from godotz.api.skill_folder import MOST_SKILLS, SkillReference
from godotz.api.values import (
    SUBDOMAIN,
    DataKey,
    Digest,
    Environment,
    FreeForm,
    Isolation,
    ModelName,
    NodeRole,
    ObjectName,
    System,
    VariableName,
    matching,
    published,
)
from godotz.errors import suggest

Role = Literal["orchestrator", "worker", "critic", "arbiter", "verifier"]

REVIEWER_ROLES = ("critic", "verifier", "arbiter")

WORKSPACE_TOOLS = ("read", "search", "edit", "shell")
PROPOSE_MUTATION = "propose_mutation"
CODE_GRAPH = "code_graph"
MEMORY_TOOLS = ("memory_recall", "memory_remember", "vault_search", "vault_write")
ASK_USER = "ask_user"
UNCAGED_TOOLS = (PROPOSE_MUTATION, *MEMORY_TOOLS, ASK_USER)
"""They run no code."""
BUILT_IN_TOOLS = (*WORKSPACE_TOOLS, CODE_GRAPH, *UNCAGED_TOOLS)

HARNESSES = ("claude-code", "codex", "opencode", "gemini", "pi", "omp")
ANY_HARNESS = "acp"
HARNESS_APPROVALS = ("shell", "edit")
"""The kinds of a harness's own calls that it can be made to ask about."""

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
_REFERENCE = r"item|input|(item|input)\.[-A-Za-z0-9_.]+|outputs\.[-A-Za-z0-9_./]+"
Reference = Annotated[str, published(_REFERENCE, 300), matching(_REFERENCE, "item, input.KEY or outputs.NAME")]
_TOOL = "|".join([SUBDOMAIN, CODE_GRAPH, *UNCAGED_TOOLS])
ToolName = Annotated[
    str, published(_TOOL, 253), matching(_TOOL, f"a Tool's name, or one of {', '.join(BUILT_IN_TOOLS)}")
]
HARNESS_VERSION = "[0-9]+[.][0-9]+[.][0-9]+(-[-0-9A-Za-z.]+)?"
_HARNESS = rf"({'|'.join(HARNESSES)})(@{HARNESS_VERSION})?|{ANY_HARNESS}"
_HARNESS_CHOICE = f"choose from: {', '.join(HARNESSES)}, {ANY_HARNESS}"


def known_harness(written: str) -> str:
    name = written.partition("@")[0]
    if re.fullmatch(_HARNESS, written):
        return written
    if name == ANY_HARNESS:
        raise ValueError(f"{ANY_HARNESS} has no version, since cmd starts the program; remove it")
    if name in HARNESSES:
        raise ValueError(f"{written!r} has no exact version; write {name}@1.2.3, or {name} for the tested one")
    raise ValueError(f"no harness {name!r}; {suggest(name, HARNESSES, _HARNESS_CHOICE)}")


Harness = Annotated[str, published(_HARNESS, 100), AfterValidator(known_harness)]
_IS_REVIEWER = f"!has(self.approval) && (has(self.role) ? self.role : self.id) in {list(REVIEWER_ROLES)}"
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


class Placement(Model):
    system: System | None = None
    """Only workers on this platform."""
    role: NodeRole | None = None
    """Only workers that were started with this role."""


class Agent(Model):
    id: AgentId
    """The name that deps, inputs and outputs know it by."""
    role: Role | None = None
    """What the agent is for. Absent: the id if that is a role's name, else worker."""
    description: str | None = Field(None, min_length=1, max_length=1024)
    """What the agent is good at. If it takes an orchestrator's list, this makes it a specialist: the orchestrator is
    told this, and the agent takes only the items that are for it."""
    model: ModelName | None = None
    """A route's alias, or the bare name of a model that a route serves."""
    escalate: ModelName | None = None
    """The route for the next try after a rejection, a failed verifier or an invalid output."""
    attempts: int = Field(1, ge=1, le=16)
    """How many independent tries each task gets. Its reviewers choose the one whose outputs and edits go on."""
    prompt: str | None = Field(None, min_length=1)
    """The system prompt, or the path of a .md or .txt file that GitSource and omc read beside the YAML.
    {{input.PATH}} stands for a value, which is quoted. Absent: the role's own prompt."""
    prompt_from: ConfigMapKeyRef | None = None
    """The system prompt from a ConfigMap, which is the way under Flux and Argo CD."""
    skills: list[SkillReference] = Field(default_factory=list, max_length=MOST_SKILLS)
    """Names of Skills, in which * stands for any text, or paths of folders with a SKILL.md, which GitSource and omc
    read beside the YAML. The prompt has only their names and descriptions. A ConfigMap goes before a Skill of its
    name, and is refused where Swarms must be signed. Its texts are added to the prompt, unless it has a SKILL.md for
    a harness."""
    cmd: str | None = Field(None, min_length=1, max_length=100_000)
    """A shell command to run in the Sandbox, in place of a model call. {{input.KEY}}, {{outputs.NAME}}, {{item}}
    and {{run}} stand for values, which stay text. A path, as in {{input.event.labels[0]}}, names a part of one."""
    harness: Harness | None = None
    """The coding agent that does the work, in the Sandbox: claude-code, codex, opencode, gemini, pi or omp.
    NAME@VERSION pins a version. With acp, cmd starts any program that speaks the Agent Client Protocol."""
    swarm: ObjectName | None = None
    """A Swarm of the same namespace to run in place of a model call, within this run's budget and Sandbox."""
    input: FreeForm | None = None
    """The input of that Swarm, with the placeholders of cmd in its strings. Absent: this run's input, the
    agent's inputs and its work item."""
    input_from: Reference | None = None
    """Takes that Swarm's input whole from item, input.KEY or outputs.NAME."""
    plan: str | None = Field(None, min_length=1)
    """A JSON array of work items, as text. It is this orchestrator's output, in place of a model call.
    `omc swarm promote` writes it."""
    tools: list[ToolName] = Field(default_factory=list, max_length=64)
    """What the model may call: read, search, edit, shell, code_graph, ask_user, propose_mutation, memory_recall,
    memory_remember, vault_search and vault_write, and Tools in the Swarm's namespace. A harness has its own read,
    search, edit and shell. If any of those four is listed, it may edit or use the shell only if that is listed."""
    needs_approval: list[Annotated[str, Field(max_length=300)]] = Field(default_factory=list, max_length=64)
    """Those of its tools, or of their functions as <tool>/<function>, for which each call waits for a person. For a
    harness, also shell and edit."""
    env: Environment = Field(default_factory=dict)
    """Variables for cmd or the harness, on top of the Swarm's."""
    secrets: list[VariableName] = Field(default_factory=list, max_length=64)
    """Secrets for cmd or the harness, on top of the Swarm's."""
    deps: list[AgentId] = Field(default_factory=list, max_length=256)
    """Agents that must finish first."""
    inputs: list[Annotated[str, Field(min_length=1, max_length=300)]] | None = Field(None, max_length=256)
    """Outputs of earlier agents, as <file> or <agent>.outputs.<file>, with globs. Absent: all outputs of
    its deps."""
    outputs: list[FileName] = Field(default_factory=list, max_length=64)
    """The file that the reply becomes, or the files that cmd writes in its workspace; a .json file must parse.
    Absent: output.md, which for cmd is what it prints, or approval.json for a sign-off."""
    schema_: FreeForm | None = None
    """A JSON Schema that the .json output must match."""
    slice: int | None = Field(None, ge=0, le=255)
    """Takes work items [slice::n], where n agents share the list."""
    max_concurrency: Concurrency | None = None
    """Overrides defaults.maxConcurrency."""
    timeout_seconds: Seconds | None = None
    """Overrides defaults.timeoutSeconds, which a child swarm does not inherit. For a harness, if neither is set:
    budget.seconds."""
    isolation: Isolation | None = None
    """Overrides defaults.isolation."""
    placement: Placement | None = None
    """Overrides defaults.placement."""
    allow_same_family: bool = False
    """Lets this critic share a model family with what it reviews."""
    max_rounds: Rounds | None = None
    """Overrides the Swarm's maxRounds for the work that this agent reviews."""
    quorum: int | None = Field(None, ge=1, le=256)
    """How many of the critics that review the same work must accept it. Absent: more than half."""
    when: Expression | None = None
    """A CEL expression over input, item, agents and outputs. If it is false, the agent or that work item is
    Skipped. Absent: the agent is skipped if all its deps were."""
    for_each: Expression | None = None
    """A CEL expression that gives a list. The agent runs once for each of its work items."""
    retries: int = Field(0, ge=0, le=20)
    """How many further tries a task gets after it has failed."""
    continue_on_error: bool = False
    """Lets the run go on without the outputs and edits of this agent, or of its work item, if that fails. It never
    catches the budget, the policy or a cancel."""
    repeat: Repeat | None = None
    """Runs each task again, with its last result and edits, until an expression holds."""
    approval: SignOff | None = None
    """Makes this a sign-off: a step with no model that waits for a person, who sees its inputs and the run's
    patch."""

    _command: child_command.ChildCommand | None = PrivateAttr(None)

    rules = (
        Rule(
            "an agent has one prompt; keep either prompt or promptFrom",
            "!(has(self.prompt) && has(self.promptFrom))",
            lambda agent: not (agent.prompt and agent.prompt_from),
            field="promptFrom",
        ),
        Rule(
            "a model's reply becomes one file; declare one output, or split the agent",
            "has(self.cmd) && !has(self.harness) || has(self.swarm) || !has(self.outputs) || size(self.outputs) <= 1",
            lambda agent: bool(agent.is_command or agent.swarm) or len(agent.outputs) <= 1,
            field="outputs",
        ),
        Rule(
            "tools are for a model, and cmd runs in place of one; keep either",
            "!(has(self.cmd) && !has(self.harness) && has(self.tools) && size(self.tools) > 0)",
            lambda agent: not (agent.is_command and agent.tools),
            field="tools",
        ),
        Rule(  # The API server's own message would only quote the pattern.
            f"no such harness; {_HARNESS_CHOICE}",
            f"!has(self.harness) || self.harness.matches('^({'|'.join([*HARNESSES, ANY_HARNESS])})(@|$)')",
            field="harness",
        ),
        Rule(
            "harness: acp needs a cmd that starts the program, and no other harness takes one",
            f"!has(self.harness) || has(self.cmd) == (self.harness == '{ANY_HARNESS}')",
            lambda agent: not agent.harness or bool(agent.cmd) == (agent.harness == ANY_HARNESS),
            field="harness",
        ),
        Rule(
            "a child swarm or a sign-off does no work itself; move harness to another agent",
            "!has(self.harness) || !(has(self.swarm) || has(self.approval))",
            lambda agent: not (agent.harness and (agent.swarm or agent.approval)),
            field="harness",
        ),
        Rule(
            "a child swarm has agents of its own; remove cmd, tools, model and the prompt here",
            "!has(self.swarm) || !(has(self.cmd) || has(self.model) || has(self.prompt) || has(self.promptFrom) "
            "|| has(self.tools) && size(self.tools) > 0)",
            lambda agent: not (agent.swarm and agent.says_how),
            field="swarm",
        ),
        Rule(
            "input and inputFrom are for a child swarm, which takes one of them; did you mean inputs?",
            "has(self.swarm) ? !(has(self.input) && has(self.inputFrom)) : !(has(self.input) || has(self.inputFrom))",
            lambda agent: (agent.input is not None) + bool(agent.input_from) <= bool(agent.swarm),
            field="input",
        ),
        Rule(
            "a sign-off only waits for a person; move cmd, swarm, tools, model and the prompt to an agent after it",
            "!has(self.approval) || !(has(self.cmd) || has(self.swarm) || has(self.model) || has(self.prompt) "
            "|| has(self.promptFrom) || has(self.tools) && size(self.tools) > 0)",
            lambda agent: not (agent.approval and (agent.says_how or agent.swarm)),
            field="approval",
        ),
        Rule(
            "a person's answer stands; remove retries and repeat from the sign-off",
            "!has(self.approval) || !(has(self.repeat) || has(self.retries) && self.retries > 0)",
            lambda agent: not (agent.approval and (agent.repeat or agent.retries)),
            field="approval",
        ),
        Rule(
            "a sign-off neither works nor reviews, and its output is approval.json; remove role, outputs and schema",
            "!has(self.approval) || !(has(self.role) || has(self.schema) "
            "|| has(self.outputs) && size(self.outputs) > 0)",
            lambda agent: not (agent.approval and (agent.role or agent.schema_ is not None or agent.outputs)),
            field="approval",
        ),
        Rule(
            "slice shares an orchestrator's list, and forEach gives the agent one of its own; keep either",
            "!(has(self.forEach) && has(self.slice))",
            lambda agent: not (agent.for_each and agent.slice is not None),
            field="slice",
        ),
        Rule(
            "a critic, verifier or arbiter gets the items of the work that it reviews; move forEach to that work, "
            "or set role: worker",
            f"!has(self.forEach) || !({_IS_REVIEWER})",
            lambda agent: not (agent.for_each and agent.is_reviewer),
            field="forEach",
        ),
        Rule(
            "a critic, verifier or arbiter runs once in each round of its review; use maxRounds in place of repeat, "
            "or set role: worker",
            f"!has(self.repeat) || !({_IS_REVIEWER})",
            lambda agent: not (agent.repeat and agent.is_reviewer),
            field="repeat",
        ),
    )

    @model_validator(mode="after")
    def _compile_child_command(self) -> Self:
        try:
            if command := child_command.parse(self.cmd or ""):
                self.swarm = command.swarm
                self.input = command.input
                self.input_from = command.input_from
                self.cmd = None
                self._command = command
                Agent.parse(self.as_written())
        except ValidationError as error:
            raise _wrong_command(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        except ValueError as error:
            raise _wrong_command(str(error)) from None
        return self

    @property
    def swarm_file(self) -> str | None:
        """The file that its `omc swarm run` names."""
        return self._command.file if self._command else None

    @property
    def is_command(self) -> bool:
        """The cmd of a harness only starts it."""
        return bool(self.cmd and not self.harness)

    @property
    def says_how(self) -> bool:
        return bool(self.cmd or self.harness or self.tools or self.prompt or self.prompt_from or self.model)

    @property
    def template_field(self) -> str:
        if self.approval:
            return "approval"
        return "cmd" if self.cmd or self._command else "inputFrom" if self.input_from else "input"

    @property
    def template(self) -> str:
        """Its text that may hold placeholders."""
        if self.approval:
            return self.approval.message or ""
        return self.cmd or (f"{{{{{self.input_from}}}}}" if self.input_from else json.dumps(self.input))

    @property
    def effective_role(self) -> Role:
        if self.approval:  # whatever its id, it neither plans nor reviews
            return "worker"
        return self.role or (cast(Role, self.id) if self.id in get_args(Role) else "worker")

    @property
    def is_reviewer(self) -> bool:
        return self.effective_role in REVIEWER_ROLES

    @property
    def expressions(self) -> dict[str, str]:
        """By their field: when, forEach and until."""
        written = {"when": self.when, "forEach": self.for_each, "until": self.repeat.until if self.repeat else None}
        return {field: expression for field, expression in written.items() if expression}

    @property
    def output_names(self) -> list[str]:
        return self.outputs or ["approval.json" if self.approval else "output.md"]

    @property
    def gated_tools(self) -> list[str]:
        return [name for name in dict.fromkeys(self.tools) if name not in BUILT_IN_TOOLS]

    @property
    def checks_schema_only(self) -> bool:
        """A verifier that holds the work that it reviews against its schema, and needs no model."""
        says_more = self.says_how or self.swarm
        return self.effective_role == "verifier" and self.schema_ is not None and bool(self.deps) and not says_more

    @property
    def calls_no_model(self) -> bool:
        """A command may call one."""
        return bool(self.swarm or self.approval or self.plan or self.checks_schema_only)

    @property
    def uses_flow(self) -> bool:
        has_further_tries = self.retries or self.repeat or self.escalate or self.attempts > 1
        return bool(self.when or self.for_each or self.continue_on_error or self.approval or has_further_tries)

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.cmd or self.harness or set(self.tools) - set(UNCAGED_TOOLS))


def _wrong_command(message: str) -> PydanticCustomError:
    return PydanticCustomError("rule", "{message}", {"message": message, "field": "cmd"})


def is_prompt_path(prompt: str) -> bool:
    """Whether a prompt names a file. A sentence that happens to end in a file's name does not."""
    line = prompt.strip()
    if "\n" in line or not line.endswith((".md", ".txt")):
        return False
    first_word, *other_words = line.split()
    return not other_words or "/" in first_word
