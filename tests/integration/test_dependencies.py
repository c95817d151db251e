"""pyproject.toml against what the source imports. The development environment has everything, and would hide a gap."""

import ast
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from godotz.common.extras import Extra
from tests.support.paths import ROOT

SOURCE = ROOT / "operator"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OPTIONAL = [line for extra in Extra for line in PROJECT["optional-dependencies"][extra]]
# Each is imported only after a check for its extra.
BEHIND_AN_EXTRA = (
    "godotz.gateway",
    "godotz.evolution.search",
    "godotz.cli.mutation.evolve",
    "godotz.local.gguf_conversion",
    "godotz.tools.a2a_client",
    "godotz.web.protocols.a2a_",
    "godotz.web.protocols.ag_ui_",
)
SCRIPTS = ("godotz.__main__", "godotz.audit.migrations.env", "godotz.starter.templates.")

distributions_by_module = cache(packages_distributions)


def modules_of(requirements):
    names = {canonicalize_name(Requirement(line).name) for line in requirements}
    return {
        module
        for module, distributions in distributions_by_module().items()
        if names.intersection(map(canonicalize_name, distributions))
    }


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_belongs_to_a_declared_distribution():
    known = {"godotz", *sys.stdlib_module_names, *modules_of([*PROJECT["dependencies"], *OPTIONAL])}

    undeclared = {name: path for path in SOURCE.rglob("*.py") for name in imported_by(path) if name not in known}

    assert undeclared == {}


def test_commands_operator_and_worker_load_without_any_extra():
    paths = (path.relative_to(SOURCE).with_suffix("") for path in SOURCE.rglob("*.py"))
    modules = [".".join(path.parts).removesuffix(".__init__") for path in paths]
    base = [module for module in modules if not module.startswith(BEHIND_AN_EXTRA + SCRIPTS)]
    absent = dict.fromkeys(modules_of(OPTIONAL))
    del absent["google"]  # protobuf, which the base needs, shares that namespace
    absent |= dict.fromkeys(("google.auth", "google.oauth2"))
    assert {"godotz.cli.validate", "godotz.controllers.main", "godotz.worker.main"} <= set(base)
    assert {"godotz.web.app", "godotz.web.protocols.mcp_stdio"} <= set(base)
    assert {"litellm", "numpy", "nats", "psycopg"} <= absent.keys()

    script = f"import sys\nsys.modules.update({absent})\nfor module in {base}: __import__(module)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert loaded.returncode == 0, loaded.stderr


def test_all_is_every_extra_that_the_code_knows():
    (everything,) = PROJECT["optional-dependencies"]["all"]

    assert Requirement(everything).extras == set(Extra)
    assert PROJECT["optional-dependencies"].keys() == {*Extra, "all", "dev"}


TRANSLATED_CALL = """
import asyncio, sys
sys.modules.update({absent})
import godotz.gateway.app
from godotz.api.modelroute import Deployment
from godotz.gateway.translate import litellm_client
from godotz.routing.deployments import upstream_of

async def call(model, api_base, stream):
    upstream = upstream_of(Deployment.parse({{"model": model, "apiBase": api_base}}))
    body = {{"messages": [{{"role": "user", "content": "hello"}}], "max_tokens": 50, "stream": stream}}
    async with litellm_client.post(upstream, "chat", body) as response:
        print(b"done" in b"".join([chunk async for chunk in response.chunks]))
    await litellm_client.close()

for stream in (False, True):
    asyncio.run(call("anthropic/claude-sonnet-4-6", "{root}", stream))
    asyncio.run(call("gemini/gemini-2.5-pro", "{root}/v1beta", stream))
"""


def test_gateway_translates_without_the_packages_that_only_litellms_proxy_needs(provider):
    absent = dict.fromkeys(modules_of(PROJECT["optional-dependencies"]["dev"]))
    assert {"fastapi_sso", "orjson"} <= absent.keys()

    script = TRANSLATED_CALL.format(absent=absent, root=provider.endpoint().root)
    called = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert called.stdout.split() == ["True"] * 4, called.stderr
