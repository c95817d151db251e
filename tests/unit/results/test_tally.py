"""What the operator tells the audit trail of a finished run, from the records that its workers have left."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from godotz.api.swarmrun import AgentProgress
from godotz.audit.events import Event
from godotz.audit.spend import ModelUse, models_called
from godotz.audit.spool import Spool
from godotz.controllers.swarmrun import results
from godotz.errors import UnavailableError
from godotz.ledger.ledger import CALLS, Account, Limit, NoRoom, Usage
from godotz.ledger.responses import over_budget
from godotz.results.files import TallyFiles
from godotz.results.tally import lines_of_agents
from godotz.results.verdicts import outcome_of_run
from godotz.swarm.payloads import Progress, Task
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.records import Call, Finished, Result
from godotz.swarm.run.session_files import SessionEvent, SessionFiles, SessionState
from tests.support.cluster import unique
from tests.unit.controllers.manifests import key, route, run, swarm, table

WRITER = {"id": "w", "prompt": "Write."}
CRITICS = [{"id": id_, "role": "critic", "deps": ["w"], "model": "omp/critic"} for id_ in ("a", "b", "c")]
VERIFIER = {"id": "v", "role": "verifier", "deps": ["w"], "model": "omp/critic"}
ARBITER = {"id": "z", "role": "arbiter", "deps": ["a"], "model": "omp/critic"}
A = CRITICS[0]
HARNESS = {"name": "codex", "version": None, "model": "m", "protocol": "responses", "forbidden": []}
COUNTS = {"accepted", "rejected", "failed", "stopped", "escalated"}


def start(operator, *agents, **spec):
    routes = route(), route("dear", "openai/glm-5.2"), route("critic", "anthropic/claude-sonnet-4-6")
    operator.apply(*routes, key(), swarm(*agents, **spec))
    return SessionFiles(operator.backends.store, operator.files("job-1").id)


def did(agent, score=None, failure=None, is_over=True, usd=1, model="m", **task):
    """The records of one try, which took two seconds."""
    task = Task(agent, **task)
    now = datetime.now(UTC)
    texts = {"request": "", "reply": "", "model": model, "complaint": None, "tool_calls": [], "was_cut": False}
    figures = {"input_tokens": 1, "output_tokens": 1, "cost_usd": usd, "turn": 0}
    call = Call(task=task, started_at=now - timedelta(seconds=2), finished_at=now, **texts, **figures)
    return [call, *([Finished(task=task, outputs={}, score=score, failure=failure)] if is_over else [])]


def store(operator, files, *tries):
    for record in (record for each in tries for record in each):
        operator.run(files.put_call(record) if isinstance(record, Call) else files.put_finished(record))


def ending(phase="Succeeded", reason="Succeeded", message="", agents=()):
    times = {"started_at": datetime.now(UTC), "finished_at": datetime.now(UTC)}
    return Result(phase=phase, reason=reason, message=message, agents=agents, spec_digest=None, **times)


def all_lines(operator, name="job-1", called=(), **status):
    """Those of the writer."""

    async def models_in_trail(agent):
        return called

    agents = [AgentProgress(**{"id": "w", "phase": "Succeeded"} | status)]
    files = TallyFiles(operator.backends.store, operator.files(name).id)
    seal = operator.backends.seal
    return operator.run(lines_of_agents(files, operator.grant(name), ending(agents=agents), seal, models_in_trail))


def lines(operator, name="job-1", **status):
    return {(line.route, line.work): line for line in all_lines(operator, name, **status)}


def regrant(operator, **fields):
    grant = operator.grant("job-1")
    changed = grant.model_dump()
    changed["steps"]["w"] |= fields
    operator.run(operator.files("job-1").put_grant(grant.model_validate(changed), operator.backends.seal))


def counts(line):
    return line.model_dump(include=COUNTS, exclude_defaults=True)


@table(
    ("reviewers", "tries", "work", "expected"),
    {
        "nobody reviews": ([], [did("w")], "unreviewed", {"accepted": 1}),
        "every reviewer is skipped": ([A | {"when": "false"}], [did("w")], "unreviewed", {"accepted": 1}),
        "after a revision": (
            [A],
            [did("w"), did("a", 0.5), did("w", round=1), did("a", 0.9, round=1)],
            "reviewed",
            {"accepted": 1},
        ),
        "a quorum": (CRITICS, [did("w"), did("a", 0.9), did("b", 0.1), did("c", 0.7)], "reviewed", {"accepted": 1}),
        "no quorum": (CRITICS, [did("w"), did("a", 0.9), did("b", 0.1), did("c", 0.6)], "reviewed", {"rejected": 1}),
        "a vote is missing": (CRITICS, [did("w"), did("a", 0.9), did("b", 0.1)], "reviewed", {"stopped": 1}),
        "an arbiter overrules": ([A, ARBITER], [did("w"), did("a", 0.5), did("z", 1)], "reviewed", {"accepted": 1}),
        "a verifier objects": ([VERIFIER, A], [did("w"), did("v", 0)], "reviewed", {"rejected": 1}),
        "only verified so far": ([VERIFIER, A], [did("w"), did("v", 1)], "reviewed", {"stopped": 1}),
        "stopped while revising": (
            [A],
            [did("w"), did("a", 0.5), did("w", round=1, is_over=False)],
            "reviewed",
            {"rejected": 1},
        ),
        "items": (
            [A],
            [
                *(did("w", item=item) for item in (0, 1)),
                *(did("a", score, item=item) for item, score in enumerate((1, 0.5))),
                did("w", item=2, failure="InvalidOutput: no JSON"),
                did("w", item=3, failure="ProviderError: 503"),
                did("w", item=4, is_over=False),
            ],
            "reviewed",
            {"accepted": 1, "rejected": 1, "failed": 1, "stopped": 2},
        ),
        "a plan that was given up": (
            [A],
            [
                *(did("w", item=item) for item in (0, 1)),
                did("a", 1, item=1),
                did("w", item=0, round=1, since=1),
                did("a", 1, item=0, round=1, since=1),
            ],
            "reviewed",
            {"accepted": 1, "rejected": 2},
        ),
    },
)
def test_a_task_counts_once_by_the_last_word_on_it(operator, reviewers, tries, work, expected):
    store(operator, start(operator, WRITER, *reviewers), *tries)
    assert {name: counts(line) for name, line in lines(operator).items()} == {("omp/worker", work): expected}


@table(
    ("reason", "expected"),
    {"its own fault": ("TimedOut", {"failed": 1, "stopped": 1}), "an outage": ("ProviderError", {"stopped": 2})},
)
def test_a_failure_that_ends_the_run_counts_for_the_one_item_that_is_to_blame(operator, reason, expected):
    store(operator, start(operator, WRITER), *(did("w", item=item, is_over=False) for item in (0, 1)))
    (line,) = lines(operator, phase="Failed", reason=reason, message="Agent 'w[1]' failed").values()
    assert counts(line) == expected


def test_lost_attempts_cost_and_an_escalated_try_counts_under_its_own_route(operator):
    files = start(operator, WRITER | {"attempts": 3, "escalate": "omp/dear"}, A)
    attempts = [did("w", candidate=number) for number in (1, 2, 3)]
    chosen = did("w")[1:], did("a", 0.5)[1:]
    store(operator, files, *attempts, *chosen, did("w", round=1, is_escalated=True, usd=9), did("a", 1, round=1))

    cheap, dear = lines(operator, cost_usd=24).values()  # the ledger knows of more than the records

    assert (cheap.route, counts(cheap), cheap.tries, cheap.usd, cheap.seconds) == (
        "omp/worker",
        {"escalated": 1},
        3,
        6,
        6,
    )
    assert (dear.route, counts(dear), dear.tries, dear.usd, dear.seconds) == ("omp/dear", {"accepted": 1}, 1, 18, 2)


def test_a_task_counts_for_the_models_that_answered_it(operator):
    answered_by = ["a", "a", "b", "ba", "abc"]
    tries = [
        did("w", item=item, retry=retry, model=model)
        for item, models in enumerate(answered_by)
        for retry, model in enumerate(models)
    ]
    unanswered = did("w", item=5, failure="ContentFiltered: no")[1:]
    store(operator, start(operator, WRITER), *tries, unanswered)

    found = all_lines(operator, called=[ModelUse("omp/worker", "a", False, 0)], cost_usd=8)

    assert [(line.model, counts(line), line.usd) for line in found] == [
        ("a", {"accepted": 2, "failed": 1}, 2),
        ("a + b", {"accepted": 1}, 2),
        ("b", {"accepted": 1}, 1),
        ("several", {"accepted": 1}, 3),
    ]


def test_a_session_has_its_models_and_costs_from_its_transcript(operator):
    files = start(operator, WRITER | {"escalate": "omp/dear"})
    regrant(operator, harness=HARNESS)
    for task, model, usd in ((Task("w"), "a", 2), (Task("w", retry=1, is_escalated=True), "b", 8)):
        event = SessionEvent(task=task, at=datetime.now(UTC), kind="model_call", name=model, cost_usd=usd)
        operator.run(files.put_state(SessionState(task=task, seconds=30)))
        operator.run(files.put_event(event))

    found = all_lines(operator, cost_usd=10)

    assert [(it.harness, it.model, it.usd) for it in found] == [("codex", "a", 2), ("codex", "b", 8)]


def test_the_chosen_attempts_session_counts_once(operator):
    files = start(operator, WRITER | {"attempts": 2}, A)
    regrant(operator, harness=HARNESS)
    for task, seconds in ((Task("w", candidate=1), 10), (Task("w", candidate=2), 20), (Task("w"), 20)):
        operator.run(files.put_state(SessionState(task=task, seconds=seconds)))
    operator.run(files.put_state(SessionState(task=Task("w", round=1), seconds=5)))

    assert [(line.tries, line.seconds) for line in all_lines(operator)] == [(3, 35)]


def call_entry(operator, route, model, usd, outcome="Succeeded", agent="w"):
    details = {"route": route, "inputTokens": usd, "costUSD": usd}
    fields = {"subject": model, "actor": agent, "lineage": [(operator.files("job-1").id, agent)], "details": details}
    return Event(id=unique("call"), kind="model", outcome=outcome, at=datetime.now(UTC), namespace="team", **fields)


def test_a_command_has_its_models_and_costs_from_the_trail(operator, trail):
    files = start(operator, WRITER | {"escalate": "omp/dear"})
    regrant(operator, cmd="solve")
    store(operator, files, did("w", usd=0, model=""), did("w", usd=0, model="", retry=1, is_escalated=True))
    calls = [("omp/worker", "down", 0, "Failed"), ("omp/worker", "a", 1), ("omp/dear", "b", 4), ("omp/dear", "b", 5)]
    calls += [("omp/dear", "omp/dear", 0, "Cached"), ("omp/dear", "c", 7, "Succeeded", "another")]
    trail.append([call_entry(operator, *call) for call in calls])

    found = all_lines(operator, called=models_called(trail.engine, [(files.id, "w")]), cost_usd=10, calls=3)

    assert [(it.route, it.model, it.usd) for it in found] == [("omp/worker", "a", 1), ("omp/dear", "b", 9)]


def test_a_retry_counts_neither_the_time_nor_the_verdicts_that_it_takes_over(operator):
    store(operator, start(operator, WRITER, A), did("w", item=0), did("a", 1, item=0), did("w", item=1))
    operator.end("job-1", "Failed", "ProviderError")
    operator.apply(run(retryOf="job-1"))
    store(operator, operator.files("mine"), did("a", 1, item=1), did("w", item=2), did("a", 1, item=2))

    first, second = (lines(operator, name)["omp/worker", "reviewed"] for name in ("job-1", "mine"))

    assert (counts(first), first.seconds) == ({"accepted": 1, "stopped": 1}, 4)
    assert (counts(second), second.seconds) == ({"accepted": 2}, 2)


def out_of_money(kind):
    refusal = over_budget(NoRoom(Account(kind, "team/job-1/uid", Limit(ceiling=1)), 1, Usage(1, 1), is_contended=False))
    return ending("Failed", "BudgetExceeded", f"Agent 'w' failed: {refusal.message}")


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (ending(), "accepted"),
        (ending(agents=[AgentProgress(id="s", phase="Failed", reason="Denied", sign_off=True)]), "rejected"),
        (ending("Failed", "Rejected"), "rejected"),
        (out_of_money("run"), "failed"),
        (out_of_money("run-tokens"), "failed"),
        (out_of_money("key"), "stopped"),
        (out_of_money("namespace"), "stopped"),
        (ending("Failed", "ProviderError"), "stopped"),
        (ending("Cancelled", "Cancelled"), "stopped"),
    ],
)
def test_a_run_fails_only_by_its_own_fault(result, outcome):
    assert outcome_of_run(result) == outcome


def told(operator):
    return [event for event in operator.backends.audit.pending.values() if event.kind == "result"]


def test_a_crash_tells_the_same_entry_again_and_a_status_changes_nothing(operator):
    store(operator, start(operator, WRITER), *(did("w", item=item) for item in range(120)))
    operator.end("job-1")
    (entry,) = operator.until(lambda: told(operator))
    assert [line["accepted"] for line in entry.details["lines"]] == [1, 120]

    operator.patch("SwarmRun", "job-1", {"status": {"phase": "Failed", "costUSD": 99}})
    operator.backends = replace(operator.backends, audit=type(operator.backends.audit)())
    operator.restart()

    assert told(operator) == [Event.load(entry.dump())]


def test_an_entry_that_needs_the_trail_waits_for_the_runs_last_calls(operator, trail):
    store(operator, start(operator, WRITER), did("w", failure="ContentFiltered: no")[1:])
    operator.backends.audit.trail = trail
    call = call_entry(operator, "omp/worker", "a", 1)
    calls = operator.backends.calls
    in_stream = operator.run(calls._redis.xadd(CALLS, {"event": call.dump()}))
    operator.end("job-1")
    files = operator.files("job-1")
    operator.run(results.record(files.id, "job", operator.run(files.result()), operator.context, has_just_ended=False))
    assert told(operator) == []

    trail.append([call])
    operator.run(calls.remove([in_stream]))

    (entry,) = operator.until(lambda: told(operator))
    assert entry.details["lines"][1]["model"] == "a"


def test_a_run_whose_records_make_no_sense_can_be_deleted(operator):
    start(operator, WRITER)
    operator.apply(run())
    store(operator, operator.files("mine"), did("unknown"))

    operator.delete("SwarmRun", "mine")

    assert (operator.names("SwarmRun").count("mine"), told(operator)) == (0, [])


def test_a_run_that_is_deleted_under_way_leaves_its_entry_in_the_spool(operator):
    store(operator, start(operator, WRITER), did("w", is_over=False))

    operator.delete("SwarmRun", "job-1")

    events, _ = operator.run(Spool(operator.backends.store, operator.backends.seal).waiting())
    assert [(each.outcome, len(each.details["lines"])) for each in events if each.kind == "result"] == [("Stopped", 2)]


def test_in_an_outage_an_old_run_is_seldom_tried_again(operator, monkeypatch):
    async def away(run_id):
        raise UnavailableError("TemporalUnavailable", "It does not answer.")

    files = start(operator, WRITER)
    old = ending().model_copy(update={"finished_at": datetime.now(UTC) - timedelta(days=1)})
    waits = []
    context = replace(operator.context, recheck_in=waits.append)
    monkeypatch.setattr(context.temporal, "describe", away)

    operator.run(results.record(files.id, "job", old, context, has_just_ended=False))

    assert (waits, told(operator)) == ([60], [])


def test_pauses_and_waits_for_a_person_are_no_work_time(operator):
    files = start(operator, WRITER)
    began = operator.grant("job-1").issued_at
    pauses = PauseLog(ended=[(began + timedelta(seconds=10), began + timedelta(seconds=110))])
    operator.run(files.put_pause_log(pauses, operator.backends.seal))

    ended = {"phase": "Succeeded", "closed_at": began + timedelta(seconds=1000)}
    operator.advance("job-1", progress=Progress(seconds_waited=600), **ended)

    (entry,) = operator.until(lambda: told(operator))
    assert entry.details["lines"][0]["seconds"] == 300


def test_a_trial_and_a_run_that_never_started_are_left_out(operator):
    files = start(operator, WRITER)
    grant = operator.grant("job-1")
    trial = grant.model_validate(grant.model_dump() | {"trial": {"change": None, "rerouted": {}}})
    operator.run(files.put_grant(trial, operator.backends.seal))
    operator.apply(run(cancel=True))

    for name in ("job-1", "mine"):
        result = operator.run(operator.files(name).result()) or ending()
        operator.run(results.record(operator.files(name).id, "job", result, operator.context, has_just_ended=False))

    assert told(operator) == []
