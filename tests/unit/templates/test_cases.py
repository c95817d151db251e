"""Each case's scorer passes a right answer, and fails a wrong one that is near it."""

import pytest

from godotz.api.mutation import CaseScores
from godotz.api.securitygate import MutationPolicy
from godotz.common.json_schema import mismatch
from godotz.evolution.verdict import judge
from godotz.starter.catalogue import TEMPLATES
from tests.unit.templates.answers import answers_to, cases_of, finding, new_tests


def each_case(*templates):
    pairs = [(template, name) for template in templates for name in cases_of(template)]
    return pytest.mark.parametrize(("template", "name"), pairs)


def passes_command(case, files, checkout):
    checkout.run("git checkout -q . && git clean -qfd")
    checkout.write(files)
    return checkout.run(case["expect"]["cmd"]).returncode == 0


def passes_schema(case, output):
    return not mismatch(output, case["expect"]["schema"])


@pytest.mark.parametrize("template", TEMPLATES)
def test_mutation_that_wins_six_of_the_held_out_cases_reaches_the_default_confidence(template):
    held_out = [case.get("heldOut", False) for case in cases_of(template).values()]
    scores = [
        CaseScores(swarm=template, case=number, held_out=is_held, incumbent=int(number % 3 == 0), candidate=1)
        for number, is_held in enumerate(held_out)
    ]

    assert judge(scores, MutationPolicy()).objection is None
    assert (held_out.count(False), held_out.count(True)) == (4, 9)


@each_case("fix-issue", "spec-to-pull-request")
def test_hidden_tests_pass_only_complete_work(template, name, checkout):
    case, answers = cases_of(template)[name], answers_to(template)[name]
    checkout.commit(case["workspace"]["files"])

    scores = [passes_command(case, files, checkout) for files in ({}, answers["wrong"], answers["right"])]

    assert scores == [False, False, True]


@each_case("raise-coverage")
def test_new_tests_must_catch_the_faults(template, name, checkout):
    case = cases_of(template)[name]
    checkout.commit(case["workspace"]["files"])

    scores = [passes_command(case, new_tests(name, asserts=asserts), checkout) for asserts in (False, True)]

    assert scores == [False, True]


@each_case("review-pull-request")
def test_review_must_name_the_fault_and_little_else(template, name):
    case, fault = cases_of(template)[name], answers_to(template)[name]
    ((path, text),) = case["workspace"]["changes"].items()
    everywhere = [{"path": path, "line": line} for line in range(1, text.count("\n") + 1)]
    right, wrong = ([fault], [[], everywhere[:1], everywhere]) if fault else ([], [everywhere[:1]])

    assert passes_schema(case, {"comments": right})
    assert not any(passes_schema(case, {"comments": each}) for each in wrong)


@each_case("security-audit")
def test_audit_must_tell_the_vulnerability_from_its_look_alike(template, name):
    case, places = cases_of(template)[name], answers_to(template)[name]
    right = [finding(places["path"], places["line"], "")] if places["line"] else []
    false_alarm = [finding(places["path"], places["safe"], "")]

    assert passes_schema(case, {"findings": right})
    assert not passes_schema(case, {"findings": right + false_alarm})
    assert passes_schema(case, {"findings": []}) == (not right)


@each_case("research")
def test_answer_must_be_right_and_cited(template, name):
    case, answers = cases_of(template)[name], answers_to(template)[name]
    can_be_answered = "answer" in case["expect"]["schema"]["properties"]
    claims = [{"quote": text} for text in case["input"]["documents"].values()]

    assert passes_schema(case, {"answered": can_be_answered, "answer": answers["right"], "claims": claims})
    assert not passes_schema(case, {"answered": True, "answer": answers["wrong"], "claims": claims})
    assert not passes_schema(case, {"answered": True, "answer": answers["right"], "claims": []})
