"""The steps of the gates that need a sandbox. Workers run them for the operator, and `omc tool inspect` by itself."""

import ast
import asyncio
import tempfile
from pathlib import Path

from godotz.common.extras import Extra
from godotz.errors import StalledError
from godotz.sandbox.runner import SandboxRunner
from godotz.tools import contents
from godotz.tools.analysis import analyse, is_python
from godotz.tools.connection import Surroundings, connect
from godotz.tools.installer import Installer
from godotz.tools.model import Description, Finding, Function, Launch, Lock, Source


class LocalInspector:
    def __init__(self, runner: SandboxRunner) -> None:
        self._runner = runner

    async def resolve(self, source: Source, network: list[str]) -> Lock:
        return await Installer(self._runner, network).resolve(source)

    async def examine(self, launch: Launch) -> list[Finding]:
        if launch.spec.script:
            return await asyncio.to_thread(_examine_script, launch.spec.script)
        assert launch.lock
        folder = await Installer(self._runner, launch.registry_network).install(launch.lock)
        package = launch.lock.source.package
        contents.command(folder, package, launch.spec.command)
        found = await asyncio.to_thread(lambda: analyse(contents.own_code(folder, package), folder))
        if scripted := contents.with_install_scripts(launch.lock):
            message = f"the install scripts of {', '.join(scripted)} are not run"
            found.append(Finding(gate="Evaluated", reason="InstallScripts", message=message, denies=False))
        return found

    async def describe(self, launch: Launch) -> Description:
        spec = launch.spec
        if spec.script:
            await self._check_interpreter(launch, spec.script)
            parameters = spec.parameters or {"type": "object", "properties": {}}
            function = Function(
                name=launch.name, description=spec.description or _docstring(spec.script), parameters=parameters
            )
            return Description(functions=[function], denials={})
        if spec.is_agent:
            Extra.SERVE.require()
            from godotz.tools.a2a_client import reach

            async with reach(launch) as agent:
                return await agent.describe()
        async with connect(self._runner, launch, Surroundings()) as connection:
            description = await connection.describe()
        if not description.functions:
            raise StalledError("ToolFailed", "it offers no functions.")
        return description

    async def _check_interpreter(self, launch: Launch, script: str) -> None:
        words = [word for word in script.partition("\n")[0].removeprefix("#!").split() if not word.startswith("-")]
        program = (
            "sh" if is_python(script) else words[1] if words[1:] and words[0].endswith("/env") else "".join(words[:1])
        )
        found = await self._runner.run(
            await launch.permissions.sandbox_config(), ["sh", "-c", 'test -x "$(command -v -- "$1")"', "sh", program]
        )
        if found.status != 0:
            raise StalledError(
                "ToolFailed", f"its interpreter '{program}' is not in the sandbox. Add it to the Sandbox's toolchain."
            )


def _examine_script(script: str) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "script.py" if is_python(script) else "script")
        file.write_text(script, "utf-8")
        return analyse([file], Path(folder))


def _docstring(script: str) -> str:
    try:
        return ast.get_docstring(ast.parse(script)) or ""
    except (SyntaxError, ValueError, RecursionError):
        return ""
