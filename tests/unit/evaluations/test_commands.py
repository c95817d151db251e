"""What `omc eval` makes of its options, of a run that it captures, and of its results."""

import json
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
import typer

from godotz.api import Swarm, SwarmRun
from godotz.cli.evaluation import results, views
from godotz.cli.evaluation.capture import Recorded, add_to, case_of
from godotz.cli.evaluation.results import Results
from godotz.cli.evaluation.subject import Subject
from godotz.cli.evaluation.variants import variants_of
from godotz.errors import StalledError
from godotz.evolution.answers import Answer, Outcome
from godotz.files import editor
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import key, route, run, sandbox, secret, table, template

CASES = [{"name": "first", "input": {}, "expect": {"exact": "a"}}, {"input": {}, "expect": {"exact": "b"}}]
WRITER = {"id": "writer", "prompt": "Write."}
VERIFIER = {"id": "verifier", "cmd": "make test", "deps": ["writer"]}


def subject(is_file=False):
    return Subject(Swarm.parse(template(WRITER, sandbox="default", evaluation={"cases": CASES})), is_file)


def test_cases_are_chosen_by_name_or_number():
    assert [subject().cases(each) for each in ([], ["1"], ["1", "first", "0"])] == [[0, 1], [1], [0, 1]]
    with pytest.raises(StalledError, match="did you mean 'first'"):
        subject().cases(["frist"])


def test_harness_travels_beside_the_change_and_the_baseline_is_run_once():
    patch = "{agents: [{id: writer, harness: pi, model: omp/big}]}"

    _, variant = variants_of(subject(), {"model": ["omp/worker"], "harness": ["none"]}, [patch])

    trial = subject().trial(0, variant)["trial"]
    assert trial["change"]["patch"] == {"agents": [{"id": "writer", "model": "omp/big"}]}
    assert (trial["harnesses"], trial["caseName"]) == ({"writer": "pi"}, "first")


def test_file_may_vary_what_an_applied_swarm_may_not():
    _, variant = variants_of(subject(is_file=True), {}, ["{maxRounds: 5}"])

    inline = subject(is_file=True).trial(1, variant)["inline"]
    assert (inline["maxRounds"], inline["evaluation"]["cases"]) == (5, CASES[1:])
    with pytest.raises(StalledError, match="give the Swarm as a file"):
        variants_of(subject(), {}, ["{maxRounds: 5}"])


@pytest.mark.parametrize(
    ("fields", "patch", "words"),
    [
        ({}, None, "give a --model"),
        ({"model": ["wrter=omp/big"]}, None, "did you mean 'writer'"),
        ({"harness": ["codx"]}, None, "did you mean 'codex'"),
        ({"prompt": ["writer="]}, None, "empty"),
        ({}, "{evaluation: {agent: writer}}", "same cases"),
        ({}, "{agents: 3}", "shape"),
        ({}, "{agents: [{id: writer, deps: [nobody]}]}", "no agent 'nobody'"),
    ],
)
def test_variant_that_cannot_be_tried_is_refused_before_anything_is_spent(fields, patch, words):
    with pytest.raises((StalledError, typer.BadParameter), match=words):
        variants_of(subject(is_file=True), fields, [patch] if patch else [])


def recorded(phase="Succeeded", run_input=None, verifier=None, **outcome):
    ended = SwarmRun.parse(run("1.job") | {"status": {"phase": phase}})
    spec = Swarm.parse(template(WRITER, VERIFIER | (verifier or {}))).spec
    return Recorded(ended, spec, run_input or {}, {"commit": "a" * 40}, Outcome(**outcome))


@table(
    ("outcome", "expect", "scorer", "words"),
    {
        "short answer": ({"output": "Paris\n"}, None, "exact", "Paris"),
        "long answer": ({"output": "One.\nTwo."}, None, "judge", "One.\nTwo."),
        "edits": ({"output": "Done.", "patch": "diff"}, None, "cmd", "make test"),
        "chosen": ({"output": "Paris"}, "judge", "judge", "Paris"),
        "given": ({"phase": "Failed"}, "regex=a=b", "regex", "a=b"),
    },
)
def test_captured_case_gets_a_scorer_that_suits_the_run(outcome, expect, scorer, words):
    case = case_of(recorded(**outcome), None, expect, False)

    assert case["expect"][scorer].endswith(words)
    assert (case["name"], case["workspace"]) == ("run-1-job", {"commit": "a" * 40})


@pytest.mark.parametrize(
    ("phase", "expect", "words"),
    [("Failed", None, "no example"), ("Succeeded", "contains", "no value"), ("Succeeded", "exct", "'exact'")],
)
def test_scorer_that_the_run_cannot_give_is_asked_for(phase, expect, words):
    with pytest.raises(typer.BadParameter, match=words):
        case_of(recorded(phase), None, expect, False)


@pytest.mark.parametrize(
    "own", [{"skills": ["checks"]}, {"secrets": ["PIN"]}, {"env": {"A": "b"}}, {"cmd": "check /inputs"}]
)
def test_edits_are_scored_neither_by_their_summary_nor_by_a_command_that_would_always_fail(own):
    with pytest.raises(typer.BadParameter, match="--expect cmd=TEXT"):
        case_of(recorded(verifier=own, output="Done.", patch="diff"), None, None, False)


def test_credentials_are_masked_in_the_input_and_the_answer():
    given = {"db": {"password": "hunter2"}, "maxTokens": "5", "urls": ["https://me:pw@example.com"]}

    case = case_of(recorded(run_input=given, output="sk-" + "x" * 30), None, None, False)

    assert case["input"] == {"db": {"password": "[masked]"}, "maxTokens": "5", "urls": ["https://[masked]@example.com"]}
    assert case["expect"] == {"exact": "[masked]"}


def test_runs_result_has_its_input_without_its_secrets(operator):
    swarm = template({"id": "only", "cmd": "true"}, sandbox="default", secrets=["PIN"])
    operator.apply(route(), key(), signed(sandbox(secrets=["PIN"])), secret("pin", "*", PIN="4711-0815"), swarm)
    operator.apply(run(input={"goal": "Use 4711-0815."}))

    operator.end("mine")

    files = operator.files("mine")
    assert json.loads(operator.run(files.file(operator.run(files.result()).origin.input))) == {"goal": "Use [PIN]."}


@pytest.mark.parametrize(
    "text",
    [
        "# top\nagents: [{id: a}]  # ours\n",
        "agents: [{id: a}]\r\nevaluation:  # ours\r\n  cases:\r\n  - {input: {}, expect: {exact: a}}  # old\r\n",
        "evaluation:\n cases:\n  - input: {}\n    expect:\n     exact: |\n      a\n\n# ours\nagents: [{id: a}]",
        "agents: [{id: a}]\nevaluation: {cases: [{input: {}, expect: {exact: a}}]}  # ours\n",
        '{"agents": [{"id": "a"}]}',
    ],
)
@pytest.mark.parametrize("answer", ["yes", "a: b\n# c\n", " x\n\n", "\x1b\u2028"])
def test_case_is_added_to_a_file_whose_comments_stay(tmp_path, text, answer):
    file = tmp_path / "job.yaml"
    file.write_bytes(text.encode())
    case = {"name": "new", "input": {"on": answer}, "expect": {"exact": answer}}

    add_to(file, case, "job", "team")

    after = file.read_bytes().decode()
    assert editor.value_at(after, (0, "evaluation", "cases"))[-1] == case
    assert [each for each in ("# top", "# ours", "# old") if each in text and each not in after] == []
    with pytest.raises(StalledError, match="already"):
        add_to(file, case, "job", "team")
    with pytest.raises(StalledError, match="no repository"):
        add_to(file, case | {"name": "b", "workspace": {"commit": "a" * 40}}, "job", "team")
    assert file.read_bytes().decode() == after


def test_trial_with_a_lifetime_is_deleted_after_it(operator):
    operator.apply(route(), key(), template(evaluation={"cases": CASES}))
    operator.apply(run("kept", trial={"case": 0}), run("left", trial={"case": 0}, ttlSecondsAfterFinished=0))

    operator.end("kept")
    operator.end("left")

    operator.until(lambda: operator.names("SwarmRun") == ["kept"])


def measured(**scores):
    """The last case is held out."""
    answers = [
        Answer(swarm="job", case=n, variant=name, score=score, held_out=n == len(listed) - 1, cost_usd=n + len(name))
        for name, listed in scores.items()
        for n, score in enumerate(listed)
    ]
    texts = ("output", "message", "check", "patch")
    answers = [it.model_copy(update=dict.fromkeys(texts, "hidden" if it.held_out else "<\0&")) for it in answers]
    about = {"namespace": "team", "swarm": "job", "started_at": datetime.now(UTC), "budget_usd": 5, "cost_usd": 1}
    return Results(variants=list(scores), answers=answers, **about)


def test_figures_are_of_the_cases_that_every_variant_has_a_score_for():
    compared = measured(a=[0, 1, 0], bb=[1, None, 1])

    figures = compared.figures("bb")

    assert (compared.figures("a").score.value, figures.gain.value, figures.more_usd.value) == (0, 1, 1)
    assert "Paired on 2 cases" in views.of_comparison(compared)
    assert not compared.reaches(0)


@pytest.mark.parametrize("last", [0, None])
def test_no_report_tells_a_held_out_answer(last):
    ran = measured(baseline=[1, 0, None, last])

    junit = views.as_junit(ran, 0.5)

    assert "hidden" not in views.of_run(ran, 0.5) + json.dumps(views.as_json(ran)) + junit.decode()
    root = ElementTree.fromstring(junit)
    assert (root.get("failures"), root.get("errors")) == (("1", "2") if last is None else ("2", "1"))


def test_newest_results_are_read_back_and_stay_out_of_git(tmp_path):
    folder = tmp_path / "eval"
    results.prepare(folder)
    results.save(measured(old=[1]), folder)
    results.save(newest := measured(new=[0]), folder)
    (folder / "package.json").write_text("{}")

    assert (results.load(folder), (folder / ".gitignore").read_text()) == (newest, "*\n")
    with pytest.raises(StalledError, match="is not a file that"):
        results.load(folder / ".gitignore")
