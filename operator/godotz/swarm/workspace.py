"""What a task's sandbox starts with, and the patch that it leaves. Git runs inside the sandbox for both."""

import asyncio
import io
import json
import os
import tarfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from temporalio import activity

from godotz.api.values import short_hash
from godotz.errors import Refusal
from godotz.sandbox import folders
from godotz.sandbox.cage import Cage
from godotz.sandbox.disk import HOME, WORKSPACE, Disk
from godotz.sandbox.machine import Machine
from godotz.sandbox.process import Exit
from godotz.swarm import protocol
from godotz.swarm.graph import CHANGES
from godotz.swarm.protocol import Merge, Merged, Turn
from godotz.swarm.run_context import Input, Run, Runs

_KEEP_DAYS = 31
_CONFLICT = 42
# An index of its own, so that what the agent does with git changes nothing here.
_GIT = "set -e; export GIT_INDEX_FILE=/tmp/index GIT_LITERAL_PATHSPECS=1; cp .git/index /tmp/index; git add --all\n"
_APPLY = f"""for patch in /inputs/.patches/*; do
  [ ! -s "$patch" ] || git apply --3way --whitespace=nowarn "$patch" || exit {_CONFLICT}
done
"""
_DIFF = 'git diff --cached --binary --no-ext-diff --no-textconv --no-color --src-prefix=a/ --dst-prefix=b/ "$start"'
_BEGIN = f"{_GIT}{_APPLY}git write-tree > .git/godotz-start"
_COLLECT = f'{_GIT}start=$(cat .git/godotz-start); for output; do git reset -q "$start" -- "$output"; done; {_DIFF}'
_COMBINE = f"{_GIT}start=$(git write-tree)\n{_APPLY}{_DIFF}"


@dataclass(frozen=True)
class Furnishings:
    base: Path | None = None
    """A folder with `workspace`, and with `home` if there was a setup."""
    inputs: list[Input] = field(default_factory=list)
    item: object = None
    fixed: dict[str, bytes] = field(default_factory=dict)
    changes: bytes | None = None

    @property
    def repository(self) -> Path | None:
        return self.base / WORKSPACE if self.base else None

    def around(self, cage: Cage) -> Cage:
        """For the agent's own programs. A Tool gets only the repository, and nothing that setup put in a home."""
        has_home = self.base is not None and (self.base / HOME).exists()
        return replace(cage, base=self.repository, home=self.base / HOME if self.base and has_home else None)

    def __call__(self, disk: Disk) -> None:
        for name, content in self.fixed.items():
            disk.write(f"inputs/{name}", content)
        for each in self.inputs:
            disk.write(f"inputs/{each.task.folder}/{each.name}", each.content)
        if self.changes:
            disk.restore(self.changes)
            return
        # Also under their own names, where those say which is meant.
        uses = Counter(each.name for each in self.inputs)
        for each in self.inputs:
            if uses[each.name] == 1 and each.name != CHANGES:
                disk.write(f"{WORKSPACE}/{each.name}", each.content, modified=0)


class Workspaces:
    def __init__(self, runs: Runs, machine: Machine) -> None:
        self._runs = runs
        self._machine = machine

    async def furnishings(self, turn: Turn, run: Run, changes: str | None = None) -> Furnishings:
        inputs, item = await run.inputs(turn.task)
        fixed = {"input.json": json.dumps(run.grant.input, ensure_ascii=False).encode()}
        if turn.task.item is not None:
            fixed["item.json"] = json.dumps(item).encode()
        if prompt := run.grant.steps[turn.task.agent].prompt:
            fixed["prompt.md"] = prompt.encode()
        if notes := await run.revision_notes(turn):
            fixed["feedback.md"] = "\n\n".join(f"{title}:\n{text}" for title, text in notes).encode()
        found = Furnishings(
            await self._base(run), inputs, item, fixed, await run.files.file(changes) if changes else None
        )
        if changes or not run.grant.workspace:
            return found
        result, begun = await self._git(_BEGIN, run, replace(found, fixed=await _patch_files(turn.patches, run)))
        if result.status == _CONFLICT:
            raise Refusal(
                "Conflict", "the edits of the agents before it do not fit together. Make it depend on them all."
            )
        return replace(found, changes=begun)

    @activity.defn(name=protocol.MERGE)
    async def merge(self, request: Merge) -> Merged:
        """Turns a task's workspace into a patch, and tries that on top of all that the run has changed so far."""
        async with self._runs.current(request.task) as run:
            step, clean = run.grant.steps[request.task.agent], Furnishings(await self._base(run))
            edited = replace(clean, changes=await run.files.file(request.workspace))
            if not (patch := (await self._git(_COLLECT, run, edited, *(step.outputs if step.cmd else ())))[0].stdout):
                return Merged(None, request.changes)
            if run.grant.holds_secret(patch):
                raise Refusal(
                    "InvalidOutput", "its edits contain a secret or the run's key, so they do not leave the sandbox."
                )
            digest = await run.files.put_file(patch)
            patches = await _patch_files([*filter(None, [request.changes]), digest], run)
            combined, _ = await self._git(_COMBINE, run, replace(clean, fixed=patches))
            if combined.status == _CONFLICT:
                return Merged(digest, request.changes, has_conflict=True)
            await run.add_patch(request.task, patch)
            return Merged(digest, await run.files.put_file(combined.stdout) if combined.stdout else None)

    async def _git(self, script: str, run: Run, furnishings: Furnishings, *arguments: str) -> tuple[Exit, bytes]:
        """With no network and no secrets, since a repository's configuration can make git run anything."""
        assert run.grant.workspace
        bare = run.grant.workspace.permissions.model_copy(update={"network": [], "secrets": {}, "env": {}})
        cage = await bare.cage(base=furnishings.repository)
        await run.until_permitted()
        async with self._machine.start(cage, ["sh", "-c", script, "sh", *arguments], furnishings) as process:
            result = await process.finish()
            if result.status not in (0, _CONFLICT):
                raise Refusal("GitFailed", f"git could not track its workspace. {process.explain()}")
            return result, await asyncio.to_thread(process.disk.snapshot) if script == _BEGIN else b""

    async def _base(self, run: Run) -> Path | None:
        if (workspace := run.grant.workspace) is None:
            return None

        async def build(target: Path) -> None:
            with tarfile.open(fileobj=io.BytesIO(await run.files.file(workspace.archive))) as archive:
                await asyncio.to_thread(archive.extractall, target / WORKSPACE, filter="tar")
            (target / WORKSPACE).chmod(0o755)
            if workspace.setup:
                await asyncio.to_thread(folders.give_to_sandbox, target)
                await self._set_up(workspace.setup, run, target)

        # Never shared between namespaces, since a setup runs the repository's code with the namespace's secrets.
        identity = [
            run.files.id.partition("/")[0],
            workspace.commit,
            workspace.setup,
            workspace.permissions.model_dump_json(),
        ]
        return await folders.cached("workspaces", short_hash(identity, 40), build, _KEEP_DAYS)

    async def _set_up(self, command: str, run: Run, target: Path) -> None:
        assert run.grant.workspace
        permissions = run.grant.workspace.permissions
        cage = await permissions.cage(base=target / WORKSPACE)
        await run.until_permitted()
        async with self._machine.start(cage, ["sh", "-c", command]) as process, run.guarding(process):
            if (result := await process.finish()).status != 0:
                raise Refusal(
                    "SetupFailed",
                    permissions.redact(f"workspace.setup exited with {result.status}. {process.explain()}"),
                )
            made = await asyncio.to_thread(process.disk.snapshot, WORKSPACE, HOME)
        with closing(Disk(os.open(target, os.O_RDONLY))) as folder:
            await asyncio.to_thread(folder.restore, made, flatten=True)


async def _patch_files(digests: list[str], run: Run) -> dict[str, bytes]:
    return {f".patches/{index:06}": await run.files.file(digest) for index, digest in enumerate(digests)}
