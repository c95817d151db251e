"""Results and answers as text, JSON and JUnit XML.

An agent may get to read a CI job's log, so the answers to held-out cases are left out unless they are asked for.
"""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree

from godotz.api.values import Json, dollars
from godotz.cli.evaluation.results import Results
from godotz.cli.output import Format, about_dollars, one_line, printable, shortened, show, table
from godotz.common.intervals import Interval
from godotz.errors import StalledError, count, suggest
from godotz.evolution.answers import Answer

_FIGURES = ("score", "costUSD", "seconds", "gain", "moreUSD", "moreSeconds")
_WITHHELD = "It is held out, so its answer is shown only with --held-out."


def _ranged(interval: Interval | None, spell: Callable[[float], str]) -> str:
    if interval is None:
        return "-"
    value, low, high = interval
    return spell(value) if low is None or high is None else f"{spell(value)} ({spell(low)} to {spell(high)})"


def _more_dollars(amount: float) -> str:
    return ("-" if round(amount, 6) < 0 else "+") + about_dollars(abs(amount))


def _score(answer: Answer) -> str:
    return answer.reason if answer.score is None else f"{answer.score:g}"


def _remark(answer: Answer) -> str:
    if answer.held_out:
        return "(held out)"
    return shortened(one_line(answer.message if answer.score is None else answer.output or answer.message), 100)


def of_run(results: Results, min_score: float) -> str:
    rows = [
        (it.label, _score(it), about_dollars(it.cost_usd), f"{it.seconds:.1f} s", _remark(it)) for it in results.answers
    ]
    figures = results.figures(results.variants[0])
    scored = count(len(results.paired(results.variants[0])), "case")
    verdict = "reaches" if results.reaches(min_score) else "is below"
    lines = [f"Score {_ranged(figures.score, '{:.2f}'.format)} on {scored}, for {dollars(results.cost_usd)}."]
    if results.is_complete:
        lines[0] += f" That {verdict} the threshold of {min_score:g}."
    return "\n".join([table([("CASE", "SCORE", "COST", "TIME", "ANSWER"), *rows]), "", *lines, *_gaps(results)])


def of_comparison(results: Results) -> str:
    by_case: dict[str, list[str]] = {}
    for each in results.answers:
        by_case.setdefault(each.label, []).append(_score(each))
    totals = [("VARIANT", "SCORE", "COST A CASE", "SECONDS A CASE")]
    changes = [("AGAINST THE BASELINE", "SCORE", "COST A CASE", "SECONDS A CASE")]
    for name in results.variants:
        it = results.figures(name)
        own = _ranged(it.score, "{:.2f}".format), _ranged(it.cost_usd, about_dollars)
        totals.append((name, *own, _ranged(it.seconds, "{:.1f}".format)))
        more = _ranged(it.gain, "{:+.2f}".format), _ranged(it.more_usd, _more_dollars)
        changes.append((name, *more, _ranged(it.more_seconds, "{:+.1f}".format)))
    del changes[1]
    paired = count(len(results.paired(results.variants[0])), "case")
    summary = f"Paired on {paired}, with 95% intervals. It cost {dollars(results.cost_usd)}."
    cases = table([("CASE", *results.variants), *((label, *scores) for label, scores in by_case.items())])
    return "\n\n".join([cases, table(totals), table(changes), "\n".join([summary, *_gaps(results)])])


def _gaps(results: Results) -> list[str]:
    unscored = {each.case for each in results.answers if each.score is None}
    lines = [f"{count(len(unscored), 'case')} could not be measured."] if unscored else []
    return lines + ([results.stopped] if results.stopped else [])


def _answer_json(answer: Answer) -> Json:
    return {
        "swarm": answer.swarm,
        "case": answer.case,
        "name": answer.name,
        "heldOut": answer.held_out,
        "variant": answer.variant,
        "score": answer.score,
        "costUSD": answer.cost_usd,
        **answer.model_dump(include={"seconds", "reason", "message", "output", "patch", "check"}),
    }


def as_json(results: Results) -> Json:
    variants = [
        {"name": name} | {field: it and it._asdict() for field, it in zip(_FIGURES, results.figures(name), strict=True)}
        for name in results.variants
    ]
    return {
        "namespace": results.namespace,
        "swarm": results.swarm,
        "budgetUSD": results.budget_usd,
        "costUSD": results.cost_usd,
        "complete": results.is_complete,
        "stopped": results.stopped,
        "variants": variants,
        "trials": [_answer_json(each.withheld()) for each in results.answers],
    }


def as_junit(results: Results, min_score: float) -> bytes:
    """A case fails if it scores 0, or less than the threshold. One without a score is an error."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=results.swarm)
    for answer in (each.withheld() for each in results.answers):
        case = ElementTree.SubElement(suite, "testcase", classname=results.swarm, name=answer.label)
        case.set("time", f"{answer.seconds:.3f}")
        if answer.score is None:
            ElementTree.SubElement(case, "error", type=answer.reason, message=_xml(answer.message or answer.reason))
        elif answer.score == 0 or answer.score < min_score:
            ElementTree.SubElement(case, "failure", message=f"It scored {answer.score:g}.").text = _xml(answer.check)
        ElementTree.SubElement(case, "system-out").text = _xml(answer.output)
    for element in (root, suite):
        element.set("tests", str(len(results.answers)))
        element.set("failures", str(len(suite.findall("*/failure"))))
        element.set("errors", str(len(suite.findall("*/error"))))
        element.set("time", f"{sum(each.seconds for each in results.answers):.3f}")
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return content


def _xml(text: str) -> str:
    """XML cannot hold control characters, nor these two."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")


def show_answers(answers: Sequence[Answer], cases: Sequence[str], with_held_out: bool, output: Format) -> None:
    known = {name for each in answers for name in (each.label, str(each.case))}
    if (unknown := next((each for each in cases if each not in known), None)) is not None:
        hint = suggest(unknown, (each.label for each in answers))
        raise StalledError("NotFound", f"There is no answer to a case '{unknown}'; {hint}")
    wanted = (each for each in answers if not cases or {each.label, str(each.case)} & set(cases))
    shown = [each if with_held_out else each.withheld() for each in wanted]
    show(output, list(map(_answer_json, shown)), _of_answers(shown, with_held_out))


def _of_answers(answers: Sequence[Answer], with_held_out: bool) -> str:
    blocks = []
    for each in answers:
        score = f"no score ({each.reason})" if each.score is None else f"score {each.score:g}"
        lines = [f"{each.swarm}, case {each.label}, {each.variant}: {score}, {dollars(each.cost_usd)}"]
        lines += [_WITHHELD] if each.held_out and not with_held_out else []
        message = "" if each.reason == "Succeeded" and each.output else each.message
        for title, text in (("Ending", message), ("Output", each.output), ("Patch", each.patch), ("Check", each.check)):
            # Each line is marked, so that a model's words cannot pose as the report.
            lines += [f"{title}:", *(f"> {line}" for line in text.splitlines())] if text else []
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
