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
_DIFF = 'git diff --cached --no-ext-diff --no-textconv --no-color --src-prefix=a/ --dst-prefix=b/ "$start"'
_BEGIN = f"{_GIT}{_APPLY}git write-tree > .git/godotz-start"
_COLLECT = f'{_GIT}start=$(cat .git/godotz-start); for output; do git reset -q "$start" -- "$output"; done; {_DIFF}'
_COMBINE = f"{_GIT}start=$(git write-tree)\n{_APPLY}{_DIFF} --binary"
_FITS_COMMIT = f"git apply --cached --check /inputs/.patch || exit {_CONFLICT}"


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
        # Also under their own names, but not in a repository, where they would pass for a part of it.
        uses = Counter(each.name for each in self.inputs)
        for each in self.inputs:
            if uses[each.name] == 1 and not self.base:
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
            if not (patch := await self._patch_of(request, run)):
                return Merged(None, request.changes)
            digest = await run.files.put_file(patch)
            combined = await self._combined([*filter(None, [request.changes]), digest], run)
            if not combined.has_conflict:
                await run.add_patch(request.task, patch)
            return replace(combined, patch=digest)

    @activity.defn(name=protocol.COMBINE)
    async def combine(self, patches: list[str]) -> Merged:
        async with self._runs.current() as run:
            return await self._combined(patches, run)

    async def _patch_of(self, request: Merge, run: Run) -> bytes:
        step = run.grant.steps[request.task.agent]
        edited = Furnishings(await self._base(run), changes=await run.files.file(request.workspace))
        outputs = step.outputs if step.cmd else []
        patch = legible = (await self._git(f"{_COLLECT} --binary", run, edited, *outputs))[0].stdout
        if b"\nGIT binary patch\n" in patch:  # which is compressed
            legible = (await self._git(f"{_COLLECT} --text", run, edited, *outputs))[0].stdout
        if run.grant.holds_secret(legible):
            raise Refusal(
                "InvalidOutput", "its edits contain a secret or the run's key, so they do not leave the sandbox."
            )
        return patch

    async def _combined(self, patches: list[str], run: Run) -> Merged:
        clean = Furnishings(await self._base(run))
        result, _ = await self._git(_COMBINE, run, replace(clean, fixed=await _patch_files(patches, run)))
        if result.status == _CONFLICT or not result.stdout:
            return Merged(None, None, has_conflict=result.status == _CONFLICT)
        if run.grant.deliver and run.grant.workspace and run.grant.workspace.setup:
            check, _ = await self._git(_FITS_COMMIT, run, replace(clean, fixed={".patch": result.stdout}))
            if check.status != 0:
                detail = check.stderr.decode(errors="replace").strip()[-500:]
                raise Refusal(
                    "Conflict", f"it edited what workspace.setup had changed, which cannot be delivered. {detail}"
                )
        return Merged(None, await run.files.put_file(result.stdout))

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
