"""The docstrings under a model's fields.

pydantic can read them too, but does so on import, which costs each `omc` command a quarter of its start.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def of_fields(model: type) -> dict[str, str]:
    """By attribute name, with those that it inherits."""
    found: dict[str, str] = {}
    for cls in reversed(model.__mro__):
        if cls.__module__.startswith(__package__):
            found |= _in_module(cls.__module__).get(cls.__name__, {})
    return found


@cache
def _in_module(name: str) -> dict[str, dict[str, str]]:
    statements = ast.parse(inspect.getsource(sys.modules[name])).body
    return {each.name: _in_class(each) for each in statements if isinstance(each, ast.ClassDef)}


def _in_class(definition: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                found[field] = inspect.cleandoc(text)
    return found
