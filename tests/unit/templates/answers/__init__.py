"""Right and wrong answers to the templates' cases, by the cases' names."""

import functools
from pathlib import Path
from textwrap import indent

import yaml

from godotz.starter.catalogue import TEMPLATES

_TESTS = """\
import unittest
from {module} import *

def fails(call, *arguments):
    try:
        call(*arguments)
    except ValueError:
        return True

class More(unittest.TestCase):
    def test(self):
"""


@functools.cache
def answers_to(template):
    return yaml.safe_load((Path(__file__).parent / f"{template}.yaml").read_text())


@functools.cache
def cases_of(template):
    cases = yaml.safe_load(TEMPLATES[template].text("evaluation.yaml"))["evaluation"]["cases"]
    return {case["name"]: case for case in cases}


def new_tests(case, *, asserts=True):
    """For raise-coverage. Without `asserts` they run the same lines, and check nothing."""
    module = next(iter(cases_of("raise-coverage")[case]["workspace"]["files"])).removesuffix(".py")
    body = answers_to("raise-coverage")[case]
    body = body if asserts else body.replace("assert ", "")
    return {"test_more.py": _TESTS.format(module=module) + indent(body, " " * 8)}


def finding(path, line, code, severity="high"):
    texts = {"title": "Open to attack", "attack": "Anyone sends it.", "fix": "Check it."}
    return texts | {"severity": severity, "path": path, "line": line, "code": code}
