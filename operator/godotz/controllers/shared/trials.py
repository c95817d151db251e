"""A trial is a run of one evaluation case, with or without a change, that can touch nothing outside."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from godotz.api import ModelRoute, SwarmRun
from godotz.api.evaluation import Case, Change, Expectation, Trial
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.shared.parent_runs import Parent
from godotz.controllers.shared.preflight import Admitted, children_of, spec_named
from godotz.controllers.shared.routes import RoutesInForce
from godotz.errors import StalledError, WaitingError, suggest
from godotz.evolution import classify, scoring
from godotz.evolution.edits import ref_of
from godotz.evolution.other_harnesses import with_harnesses
from godotz.evolution.trial_plan import WORTH_A_RETRY
from godotz.sandbox.permissions import Permissions
from godotz.swarm.run.grant import Grant, GrantedEvent, GrantedHead, GrantedTrial, Step
from godotz.swarm.run.records import Result
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec import family_rule
from godotz.swarm.spec.evaluation import SCORER, base_branch, subject_of
from godotz.swarm.spec.input_schema import EVENT

# Any other failure, such as a provider's outage or a cancellation, says nothing about the work.
POOR_WORK = ("InvalidOutput", "Rejected", "CommandFailed", "Conflict", "RepeatLimit", "ExpressionFailed", "NoProgress")


def trying(change: Change, namespace: str, context: Context) -> Context:
    """As it would be with the change promoted."""
    target = ref_of(change.target, namespace)
    classify.check_kind(target)
    edits = classify.edits_of(change, target, overlays.effective(target, context))
    return replace(context, policy=Policy(context.objects, {target: edits}))


def prepare(
    run: SwarmRun, parent: Parent | None, context: Context, inline: Mapping[str, Json]
) -> tuple[GrantedTrial | None, Context]:
    if parent and (above := parent.grant.trial):
        context = trying(Change.parse(above.change), run.namespace, context) if above.change else context
        return above.model_copy(update={"scored": None, "expect": None}), context
    trial = run.spec.trial
    if trial is None:
        return None, context
    spec = spec_named(run.spec.swarm, run.namespace, context, inline)
    case = _case_of(trial, spec)
    change = trial.change
    rerouted = {}
    context = trying(change, run.namespace, context) if change else context
    if change and change.target.kind == "ModelRoute":
        route = context.policy.in_force(ModelRoute, ref_of(change.target, ""))
        fields = {"fallbacks", "vision_fallback", "strategy"}
        rerouted = {route.alias: route.spec.model_dump(include=fields, by_alias=False)} if route else {}
    granted = GrantedTrial(
        change=change and change.as_written(),
        rerouted=rerouted,
        # The Swarm as it is says whose output counts, so that no change can put forward another.
        scored=subject_of(spec),
        expect=case.expect.as_written(),
        workspace=case.workspace and case.workspace.as_written(),
        env=case.env,
        repository=repository_of(spec),
        base=base_branch((spec.input or {}) | case.input),
    )
    return granted, context


def _case_of(trial: Trial, spec: SwarmSpec) -> Case:
    if not (spec.evaluation and trial.case < len(spec.evaluation.cases)):
        raise StalledError("InvalidSpec", f"trial.case: the Swarm's evaluation has no case {trial.case}. Add it.")
    case = spec.evaluation.cases[trial.case]
    if trial.case_name not in (None, case.name):
        message = f"trial.caseName: case {trial.case} of the Swarm in force is not '{trial.case_name}'."
        raise StalledError("InvalidSpec", f"{message} If its evaluation has been edited, start again.")
    return case


def repository_of(spec: SwarmSpec) -> str | None:
    return spec.repository.url if spec.repository else spec.repository_name


def for_case(
    spec: SwarmSpec, trial: Trial, granted: GrantedTrial, namespace: str, context: Context, inline: Mapping[str, Json]
) -> SwarmSpec:
    assert spec.evaluation
    assert granted.scored
    case = spec.evaluation.cases[trial.case]
    judge_model = spec.evaluation.judge_model
    if trial.harnesses and context.policy.must_be_signed("Swarm"):
        message = "trial.harnesses: the SecurityGate wants Swarms signed, and a signature covers each harness."
        raise StalledError("Blocked", f"{message} Sign a copy of the Swarm with the other harness, and run its cases.")
    spec = with_harnesses(spec, trial.harnesses or {})
    catalog = RoutesInForce(context.policy)
    children = children_of(spec, namespace, context, inline)
    if case.expect.judge and not catalog.resolve(judge_model):
        hint = suggest(judge_model, catalog.by_alias, "apply a ModelRoute for it, or name another.")
        raise WaitingError("RouteNotFound", f"evaluation.judgeModel: no route serves '{judge_model}'; {hint}")
    if case.expect.judge and (conflict := family_rule.judge_conflict(judge_model, spec, catalog, children)):
        raise StalledError(conflict[0], f"evaluation.judgeModel: {conflict[1]}")
    budget = spec.budget.model_copy(
        update={"usd": min(spec.budget.usd, spec.budget.usd if trial.usd is None else trial.usd)}
    )
    spec = scoring.with_scorer(spec, granted.scored, case.expect)
    return spec.model_copy(update={"input": (spec.input or {}) | case.input, "budget": budget})


def event_in(run_input: Json, spec: SwarmSpec) -> GrantedEvent | None:
    """What a case's input says of a forge's event, so that agents are told and trusted as in a real run."""
    event = run_input.get(EVENT)
    # A fork's commit is a stranger's code, however the Swarm names its repository.
    if not (isinstance(event, dict) and (spec.repository_name or event.get("isFork"))):
        return None
    head = GrantedHead(commit="", branch="", base=base_branch(run_input), is_fork=bool(event.get("isFork")))
    return GrantedEvent(ids=[], url="", number=0, head=head if event.get("isPullRequest") or head.is_fork else None)


def sealed_off(admitted: Admitted) -> Admitted:
    """Setup keeps its network: no change reaches it, and no model."""

    def closed(permissions: Permissions) -> Permissions:
        return permissions.model_copy(update={"network": [], "secrets": {}})

    if remote := next((name for name, tool in admitted.tools.items() if tool.launch.spec.url), None):
        raise StalledError("Blocked", f"A trial reaches nothing outside, and the Tool '{remote}' is a remote server.")
    steps = {
        id_: step.model_copy(update={"permissions": step.permissions and closed(step.permissions)})
        for id_, step in admitted.steps.items()
    }
    tools = {
        name: tool.model_copy(
            update={"launch": tool.launch.model_copy(update={"permissions": closed(tool.launch.permissions)})}
        )
        for name, tool in admitted.tools.items()
    }
    return replace(admitted, steps=steps, tools=tools)


async def scored(result: Result, files: RunFiles, context: Context) -> Result:
    grant = await files.grant(context.seal)
    if not (grant and grant.trial and grant.trial.scored):
        return result
    if result.phase != "Succeeded" and result.reason not in POOR_WORK:
        return result
    if outage := await _outage_outlived(files, context):
        reason, message = outage
        return _failed(result, reason, f"The trial went on after a failure that says nothing of its work. {message}")
    if result.phase != "Succeeded":
        return result.model_copy(update={"score": 0 if _is_poor_work(result, grant) else None})
    try:
        return result.model_copy(update={"score": await _score(result, grant, files)})
    except StalledError as error:
        return _failed(result, error.reason, error.message)


def _failed(result: Result, reason: str, message: str) -> Result:
    return result.model_copy(update={"phase": "Failed", "reason": reason, "message": message})


def _is_poor_work(result: Result, grant: Grant) -> bool:
    failed = [agent for agent in result.agents if agent.phase == "Failed"]
    if any(agent.id == SCORER for agent in failed):
        return False
    # An expression that can read nothing but the input has failed on the case, not on the work.
    culprits = [grant.steps[agent.id] for agent in failed if agent.reason == "ExpressionFailed"]
    return result.reason != "ExpressionFailed" or not culprits or any(map(_may_read_outputs, culprits))


def _may_read_outputs(step: Step) -> bool:
    has_planned_items = bool(step.node.item_sources) and not step.for_each
    return bool(step.until or has_planned_items or (step.node.flow and step.node.flow.named_agents))


async def _outage_outlived(files: RunFiles, context: Context) -> tuple[str, str] | None:
    """The reason and message of a task that has failed for want of a provider, here or in a child run."""
    grant = await files.grant(context.seal)
    if grant is None or grant.version == 1:  # without flow, a run outlives no failure
        return None
    for finished in await files.all_finished(""):
        reason, _, message = (finished.failure or "").partition(": ")
        step = grant.steps[finished.task.agent]
        is_slow_command = reason == "TimedOut" and (step.cmd or step.harness)
        if reason in WORTH_A_RETRY and not is_slow_command:
            return reason, message
    namespace, name, _ = files.id.split("/")
    for raw in context.objects.peek_all("SwarmRun") if any(step.child for step in grant.steps.values()) else ():
        if (raw["metadata"]["namespace"], raw["spec"].get("parent")) == (namespace, name):
            child = RunFiles(context.store, SwarmRun.without_input(raw).id)
            if outage := await _outage_outlived(child, context):
                return outage
    return None


async def _score(result: Result, grant: Grant, files: RunFiles) -> float:
    """An agent that was skipped has an empty output, which a case may expect. One that has failed has none."""
    assert grant.trial
    assert grant.trial.scored
    texts = await _outputs(grant.trial.scored, grant, files)
    if not texts and any((agent.id, agent.phase) == (grant.trial.scored, "Failed") for agent in result.agents):
        return 0
    if SCORER in grant.steps:
        texts = texts and await _outputs(SCORER, grant, files)
        if not texts:
            return 0
    return await asyncio.to_thread(scoring.score, Expectation.parse(grant.trial.expect), "\n".join(texts))


async def _outputs(agent: str, grant: Grant, files: RunFiles) -> list[str]:
    """Of the last round of each work item."""
    name = grant.steps[agent].outputs[0]
    return [await files.text(each.outputs[name]) for each in await files.finished(agent) if name in each.outputs]
