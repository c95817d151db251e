"""Runs the SwarmRun workflow on a real Temporal server, with stubs for all of its activities.

    def test_critic_has_the_work_revised(swarms):
        run = swarms.run("agents: [{id: writer}, {id: critic, deps: [writer]}]", {"critic": [score(0.5), score(1)]})
        assert run.started == ["writer", "critic", "writer", "critic"]

A task is named `agent`, or `agent[2]` for a work item. Where a task is asked for, an agent stands for all of its tasks.
`agent~3` or `agent[2]~3` is the third of several attempts, or the review of that.
"""

import asyncio
import json
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import yaml
from anyio.from_thread import start_blocking_portal
from temporalio import activity
from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.worker import (
    Interceptor,
    UnsandboxedWorkflowRunner,
    Worker,
    WorkflowInboundInterceptor,
    WorkflowOutboundInterceptor,
)

from godotz.api.swarm import SwarmSpec
from godotz.clients.temporal import heartbeat
from godotz.clients.temporal_payloads import DATA_CONVERTER
from godotz.swarm.client.temporal_client import TemporalClient
from godotz.swarm.payloads import (
    CONTROL_QUEUE,
    DECIDED,
    SANDBOX_QUEUE,
    TASK_QUEUE,
    Adoption,
    Approval,
    ChildEnding,
    EarlierChoice,
    Evaluation,
    Failure,
    Merge,
    Merged,
    Selection,
    SessionTurn,
    SignOffRequest,
    SignOffWait,
    Task,
    ToolResult,
    ToolUse,
    Turn,
    TurnResult,
    to_ranges,
    versioned_queue,
)
from godotz.swarm.spec.validation import findings
from godotz.swarm.workflow.state import Start
from godotz.swarm.workflow.workflow import SwarmWorkflow
from godotz.tools.workflow import InspectionWorkflow
from tests.support.cluster import unique
from tests.support.histories import record_history
from tests.support.in_process.grants import grant_for
from tests.support.temporal_server import LONG_HISTORY_BYTES
from tests.support.waiting import PATIENCE, eventually

# The task queues of single workers. Nothing polls the second.
LIVE_HOST, LOST_HOST = f"{SANDBOX_QUEUE}/live", f"{SANDBOX_QUEUE}/lost"
POLLED = (TASK_QUEUE, SANDBOX_QUEUE, CONTROL_QUEUE, LIVE_HOST, f"{TASK_QUEUE}+gpu", f"{SANDBOX_QUEUE}+gpu")
FLOW_QUEUE, FLOW_SANDBOX_QUEUE = versioned_queue(TASK_QUEUE, 2), versioned_queue(SANDBOX_QUEUE, 2)

# Makes a history long, as the id of an approval that nothing waits for.
PADDING = "x" * LONG_HISTORY_BYTES

DONE = TurnResult(is_final=True, seconds=0)


def items(number, needs=()):
    """A list of work items. `needs` are pairs of an item and one that it depends on."""
    return replace(DONE, items=number, needs=[list(pair) for pair in needs])


SKIP = Selection(is_skipped=True)


def each(number=None, *, but=(), needs=()):
    """What forEach gives, `but` for the items that `when` leaves out."""
    return Selection(items=number, needs=[list(pair) for pair in needs], skipped=to_ranges(list(but)))


def score(value):
    return replace(DONE, score=value)


def tool_calls(number, approvals=(), **fields):
    """`approvals` are the ids of those that wait for a person."""
    waiting = [Approval(id_, Task(""), 0, index) for index, id_ in enumerate(approvals)]
    return replace(TurnResult(is_final=False, seconds=0, tool_calls=number, approvals=waiting), **fields)


def failure(reason, message="It went wrong."):
    return ApplicationError(message, type=reason, non_retryable=True)


def until(probe):
    return eventually(probe, interval=0.02)


def parsed(text):
    spec = SwarmSpec.parse({"sandbox": "default"} | yaml.safe_load(text))
    assert list(findings(spec, "job")) == []
    return spec


@dataclass(frozen=True)
class Call:
    activity: str
    task: Task | None
    argument: object
    queue: str
    workflow_id: str


class Run:
    """One workflow and its children: what their activities are to answer, and what they were asked."""

    def __init__(
        self,
        swarms,
        spec,
        replies=None,
        *,
        hold=(),
        conflicts=(),
        hosts=(LIVE_HOST,),
        selects=None,
        untils=None,
        **children,
    ):
        """
        replies:   for each task, the results of its turns in order, the last one repeating. Absent: `DONE`.
        hold:      tasks whose turns do not end before `release`. `writer#2` is only the second turn of `writer`,
                   and `read_outline`, `use_tool`, `request_sign_off` or `collect_sign_off` is every call of that.
        conflicts: patches that cannot be merged. A patch is named for its task: `agent/item/round.attempt`.
        hosts:     what `find_host` answers in order, the last one repeating.
        selects:   for each agent, what its `when` and `forEach` come to, likewise. Absent: it runs.
        untils:    for each task, what its `until` comes to, likewise. Absent: true.
        children:  the specs of child swarms, by name.
        """
        self.id, self.calls = unique("run"), []
        self.replies, self.conflicts, self.hosts = replies or {}, conflicts, hosts
        self.held, self.released = set(hold), threading.Event()
        self.selects, self.untils, self.answers = selects or {}, untils or {}, {}
        self.version = 2 if any(each.needs_version_2 for each in map(parsed, (spec, *children.values()))) else 1
        self.grants = {self.id: grant_for(parsed(spec), self.version)}
        self.child_grants = {name: grant_for(parsed(text), self.version) for name, text in children.items()}
        self._call, self._client = swarms.call, swarms.client
        self._temporal = TemporalClient(swarms.client)

    # What the activities saw.

    def seen(self, activity_name, task=None):
        """The arguments of that activity's calls."""
        calls = [call for call in self.calls if call.activity == activity_name]
        return [call.argument for call in calls if task is None or task in _names(call.task)]

    def turns(self, task=None):
        """The arguments of the model calls and commands, in order."""
        calls = [call for call in self.calls if call.activity in ("call_model", "run_command")]
        return [call.argument for call in calls if task is None or task in _names(call.task)]

    @property
    def started(self):
        """The tasks in the order in which they began. One that is done again appears again."""
        return [_name(turn.task) for turn in self.turns() if turn.number == 0]

    @property
    def children(self):
        return [id_ for id_ in self.grants if id_ != self.id]

    # What the workflow reported.

    def describe(self, workflow_id=None):
        return self._call(self._temporal.describe, workflow_id or self.id)

    @property
    def progress(self):
        return self.describe().progress

    @property
    def phases(self):
        return {agent.id: agent.phase for agent in self.progress.agents}

    def agent(self, id_):
        return next(agent for agent in self.progress.agents if agent.id == id_)

    def result(self, workflow_id=None):
        """Waits for it."""
        handle = self._client.get_workflow_handle(workflow_id or self.id)
        return self._call(lambda: asyncio.wait_for(handle.result(), PATIENCE))

    def histories(self):
        """Oldest first: there is one more for each continue-as-new."""
        found = [self._history()]
        while earlier := found[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id:
            found.insert(0, self._history(earlier))
        return found

    def most_at_once(self, *tasks):
        """Of their activities. The history says so exactly, however fast the stubs are."""
        pending, most = set(), 0
        for event in self._history().events:
            name = event.user_metadata.summary.data.decode().strip('"')
            kind = event.activity_task_scheduled_event_attributes.activity_type.name
            is_work = kind not in ("", "recall_choice", "adopt_attempt")  # which maxConcurrency does not count
            if is_work and {name, name.split("[")[0]} & {*tasks}:
                pending.add(event.event_id)
            pending.discard(event.activity_task_completed_event_attributes.scheduled_event_id)
            most = max(most, len(pending))
        return most

    def keep_history(self, title, index=-1):
        """Without its padding, since the server's suggestion to continue is an event's own field."""
        long, short = (b64encode(json.dumps(text).encode()).decode() for text in (PADDING, "padding"))
        record_history(title, lambda: self.histories()[index].to_json().replace(long, short))

    # What a test does to it.

    def start(self):
        self._call(self._temporal.start, self.id, self.version)
        return self

    def finished(self, workflow_id=None):
        with suppress(WorkflowFailureError):
            self.result(workflow_id)
        return self.describe(workflow_id)

    def ended(self, phase="Succeeded", workflow_id=None):
        execution = self.finished(workflow_id)
        assert execution.phase == phase, execution.message
        return execution

    def wait_for(self, task, turns=1):
        until(lambda: len(self.turns(task)) >= turns)

    def wait_for_merge(self, task):
        until(lambda: self.seen("merge", task))

    def release(self):
        self.released.set()

    def approvals(self, workflow_id=None):
        """Waits until there are some."""
        return until(lambda: [approval.id for approval in self.describe(workflow_id).progress.approvals])

    def decide(self, approval, workflow_id=None):
        """Always signals. The operator's client would not while it takes its last signal for unread."""
        self._call(self._client.get_workflow_handle(workflow_id or self.id).signal, DECIDED, approval)

    def answer(self, approval, approve=True, workflow_id=None):
        """As the operator does: the sealed decision, and then the signal. A sign-off's id is its task's name."""
        self.answers[approval] = approve
        self.decide(approval, workflow_id)

    def signal(self, name, *arguments):
        self._call(partial(self._client.get_workflow_handle(self.id).signal, name, args=arguments))

    def tell_paused(self, paused):
        self._call(self._temporal.tell_paused, self.id, paused)

    def cancel(self, workflow_id=None):
        self._call(self._temporal.cancel, workflow_id or self.id)

    def fill_history(self):
        """Returns once the server has suggested continue-as-new to the workflow."""
        handle = self._client.get_workflow_handle(self.id, run_id=self._call(self._current_run_id))

        def workflow_tasks_since_signal():
            events = self._history(handle.run_id).events
            signals = [e.event_id for e in events if e.HasField("workflow_execution_signaled_event_attributes")]
            last = max(signals, default=len(events))  # it is held back for as long as a workflow task runs
            started = "workflow_task_started_event_attributes"
            return [getattr(event, started) for event in events[last:] if event.HasField(started)]

        while True:  # a signal that arrives during a workflow task may not count until the task after the next
            self._call(handle.signal, DECIDED, PADDING)
            if any(task.suggest_continue_as_new for task in until(workflow_tasks_since_signal)):
                return

    async def _current_run_id(self):
        return (await self._client.get_workflow_handle(self.id).describe()).run_id

    def _history(self, run_id=None):
        return self._call(self._client.get_workflow_handle(self.id, run_id=run_id).fetch_history)


class Swarms:
    """Starts runs, and is the worker of all of them. Temporal's client lives on an event loop in another thread."""

    def __init__(self, call, client):
        self.call, self.client = call, client
        self.runs, self.inspections = {}, []

    def start(self, spec, replies=None, **options):
        """`spec` is YAML. `Run` describes the rest."""
        run = Run(self, spec, replies, **options)
        self.runs[run.id] = run
        return run.start()

    def run(self, spec, replies=None, *, ends="Succeeded", **options):
        run = self.start(spec, replies, **options)
        run.ended(ends)
        return run

    def _note(self, argument, task=None):
        info = activity.info()
        run = self.runs[info.workflow_id.split("/")[0]]
        run.calls.append(Call(info.activity_type, task, argument, info.task_queue, info.workflow_id))
        return run, run.grants[info.workflow_id]

    def _take_turn(self, turn, argument=None):
        run, grant = self._note(argument or turn, task := turn.task)
        here = activity.info().workflow_id
        number = sum(
            call.activity == activity.info().activity_type and call.workflow_id == here
            for call in run.calls
            if call.task and _name(call.task) == _name(task)
        )
        _hold(run, *_names(task), f"{_name(task)}#{number}")
        reply = _nth(next(filter(None, map(run.replies.get, _names(task))), [DONE]), number)
        has_edited = grant.steps[task.agent].node.edits and activity.info().activity_type != "call_model"
        approvals = [replace(approval, task=task, turn=turn.number) for approval in reply.approvals]
        return replace(reply, workspace=task.path if has_edited else None, approvals=approvals)

    # The stubs, under the names that histories know them by.

    @activity.defn
    def read_outline(self, start: Start):
        run, grant = self._note(start)
        _hold(run, "read_outline")
        return grant.workflow_plan(start.tool_calls)

    @activity.defn
    def call_model(self, turn: Turn):
        return self._take_turn(turn)

    @activity.defn
    def run_command(self, turn: Turn):
        return self._take_turn(turn)

    @activity.defn
    def run_session(self, asked: SessionTurn):
        """A reply's `tool_calls` are those that the session needs."""
        reply = self._take_turn(asked.turn, asked)
        if reply.tool_calls > asked.tool_calls:
            return TurnResult(False, 0, tool_calls=asked.tool_calls)
        return reply

    @activity.defn
    def keep_edits(self, request: Merge):
        self._note(request, request.task)
        return Merged(request.task.path, f"{request.changes}+unfinished {request.task}")

    @activity.defn
    def use_tool(self, use: ToolUse):
        """Each takes a second and changes the workspace."""
        run, _ = self._note(use, use.turn.task)
        _hold(run, "use_tool")
        return ToolResult(seconds=1, workspace=f"after call {use.turn.number}.{use.index}")

    @activity.defn
    def merge(self, request: Merge):
        """The run's changes are the names of its patches, with spaces between them."""
        run, _ = self._note(request, request.task)
        patch = request.task.path
        if patch in run.conflicts:
            return Merged(patch, None, has_conflict=True)
        return Merged(patch, f"{request.changes or ''} {patch}".strip())

    @activity.defn
    def combine(self, patches: list[str]):
        run, _ = self._note(patches)
        return Merged(None, " ".join(patches) or None, has_conflict=bool({"combine", *patches[-1:]} & {*run.conflicts}))

    @activity.defn
    def recall_choice(self, task: Task):
        self._note(task, task)
        return EarlierChoice()

    @activity.defn
    def adopt_attempt(self, adoption: Adoption):
        """The reviews of the task are asked for all the same, since it is their activities that find the verdicts."""
        run, _ = self._note(adoption, adoption.task)
        names = _names(replace(adoption.task, candidate=adoption.choice.candidate))
        return next(filter(None, map(run.replies.get, names)), [DONE])[-1]

    @activity.defn
    def reject(self, review: Task):
        self._note(review, review)
        raise failure("Rejected", f"The run failed: '{review}' still rejects the work.")

    @activity.defn
    def find_host(self, task: Task):
        run, _ = self._note(task, task)
        return _nth(run.hosts, len(run.seen("find_host")))

    @activity.defn
    def brief_child(self, turn: Turn):
        """The child starts, unless the agent has a reply: then an earlier run has done its work."""
        run, _ = self._note(turn, turn.task)
        return run.replies.get(turn.task.agent, [replace(DONE, is_final=False)])[0]

    @activity.defn
    def create_child(self, task: Task):
        run, grant = self._note(task, task)
        child_id = f"{activity.info().workflow_id}/{task.path}"
        run.grants[child_id] = run.child_grants[grant.steps[task.agent].child.swarm]
        return child_id

    @activity.defn
    async def await_child(self, child: ChildEnding):
        self._note(child, child.task)
        async with heartbeat():
            return await TemporalClient(self.client).wait_for_child(child)

    @activity.defn
    def collect_child(self, ending: ChildEnding):
        self._note(ending, ending.task)
        if ending.reason:
            raise failure(ending.reason, ending.message)
        return DONE

    @activity.defn
    def select_work(self, asked: Evaluation):
        run, _ = self._note(asked, asked.task)
        agent = asked.task.agent
        return _nth(run.selects.get(agent, [Selection()]), len(run.seen("select_work", agent)))

    @activity.defn
    def check_until(self, asked: Evaluation):
        run, _ = self._note(asked, task := asked.task)
        answers = next(filter(None, map(run.untils.get, _names(task))), [True])
        return _nth(answers, len(run.seen("check_until", _name(task))))

    @activity.defn
    def record_failure(self, failure: Failure):
        self._note(failure, failure.task)

    @activity.defn
    def request_sign_off(self, request: SignOffRequest):
        run, _ = self._note(request, task := request.task)
        _hold(run, "request_sign_off")
        return replace(DONE, is_final=False, approvals=[Approval(str(task), task, 0, 0)])

    @activity.defn
    def collect_sign_off(self, wait: SignOffWait):
        run, _ = self._note(wait, wait.approval.task)
        answer = run.answers.get(wait.approval.id)
        _hold(run, "collect_sign_off")
        if answer is False or (answer is None and wait.is_overdue):
            raise failure("Denied")
        return replace(DONE, is_final=bool(answer))

    @activity.defn
    def inspect_tool(self):
        self.inspections.append((activity.info().workflow_id, activity.info().task_queue))


@contextmanager
def swarms_on(address):
    with start_blocking_portal() as portal, ThreadPoolExecutor(64) as threads:
        swarms = Swarms(portal.call, portal.call(partial(Client.connect, address, data_converter=DATA_CONVERTER)))
        workers = portal.call(_workers, swarms, threads)
        for worker in workers:
            portal.start_task_soon(worker.run)
        try:
            yield swarms
        finally:
            portal.call(_shut_down, workers)


async def _workers(swarms, threads):
    stubs = [getattr(swarms, name) for name in _ACTIVITIES]
    workflows = {TASK_QUEUE: [SwarmWorkflow], FLOW_QUEUE: [SwarmWorkflow], SANDBOX_QUEUE: [InspectionWorkflow]}
    return [
        Worker(
            swarms.client,
            task_queue=queue,
            workflows=workflows.get(queue, []),
            activities=stubs,
            activity_executor=threads,
            max_concurrent_activities=32,
            workflow_runner=UnsandboxedWorkflowRunner(),
            interceptors=[_ShortWaitForLostHost()],
        )
        for queue in (*POLLED, FLOW_QUEUE, FLOW_SANDBOX_QUEUE)
    ]


async def _shut_down(workers):
    await asyncio.gather(*(worker.shutdown() for worker in workers))


_ACTIVITIES = (
    "run_session",
    *("keep_edits", "recall_choice", "adopt_attempt"),
    *("read_outline", "call_model", "run_command", "use_tool", "merge", "combine", "reject", "find_host"),
    *("brief_child", "create_child", "await_child", "collect_child", "inspect_tool"),
    *("select_work", "check_until", "record_failure", "request_sign_off", "collect_sign_off"),
)


class _ShortWaitForLostHost(Interceptor):
    """The server cannot skip time, so this cuts the schedule-to-start timeout on the queue that nothing polls."""

    def workflow_interceptor_class(self, input):
        return self.Inbound

    class Inbound(WorkflowInboundInterceptor):
        def init(self, outbound):
            super().init(_ShortWaitForLostHost.Outbound(outbound))

    class Outbound(WorkflowOutboundInterceptor):
        def start_activity(self, input):
            if input.task_queue == LOST_HOST and input.schedule_to_start_timeout:
                input.schedule_to_start_timeout = timedelta(milliseconds=50)
            return super().start_activity(input)


def _hold(run, *names):
    while run.held.intersection(names) and not run.released.wait(1):
        activity.heartbeat()


def _name(task):
    return f"{task}~{task.candidate}" if task.candidate else str(task)


def _names(task):
    """The most exact first."""
    return [_name(task), _name(replace(task, item=None)), str(task), task.agent] if task else []


def _nth(answers, number):
    answer = answers[min(number, len(answers)) - 1]
    if isinstance(answer, Exception):
        raise answer
    return answer
