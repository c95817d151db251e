"""The object store's files. What is sealed is saved open, and sealed again for its new key and run id."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from godotz.backup.archive import Member, Writer
from godotz.backup.backends import Backends
from godotz.common.parallel import in_parallel
from godotz.common.spool import Spool
from godotz.errors import StalledError
from godotz.memory import recall
from godotz.swarm.run.run_files import is_sealed, seal_purpose

FOLDERS = ("runs", "memory", "tools", "skills", "trials", "prices", "nodes", "audit", "audit-unreadable")
_SEALED, _PLAIN = "sealed", "plain"
_AT_ONCE = 8


def split_run(path: str) -> tuple[str, str] | None:
    """The run's id, and the path in its folder."""
    folder, *parts = path.split("/", 4)
    return ("/".join(parts[:3]), parts[3]) if folder == "runs" and len(parts) == 4 else None


def _purpose(path: str) -> str | None:
    """That it would be sealed for."""
    if found := split_run(path):
        run_id, inner = found
        return seal_purpose(run_id, inner) if is_sealed(inner) else None
    return path if path.startswith("audit/") else None


def path_of(member: Member) -> str | None:
    """None unless it is one that a backup may have."""
    form, _, path = member.name.partition("/")
    parts = path.split("/")
    is_safe = parts[0] in FOLDERS and len(parts) > 1 and not {"", ".", ".."} & set(parts) and "\0" not in path
    is_known = form == _PLAIN or (form == _SEALED and _purpose(path))
    return path if is_safe and is_known and (parts[0] != "runs" or split_run(path)) else None


async def save(ages: Mapping[str, datetime], section: str, backends: Backends, writer: Writer) -> int:
    """Returns how many of them were still there."""
    paths = sorted(path for path in ages if _is_worth_saving(path))
    saved = 0
    for start in range(0, len(paths), _AT_ONCE):
        fetches = [_fetch(path, ages, backends) for path in paths[start : start + _AT_ONCE]]
        for name, content in filter(None, await in_parallel(fetches)):
            with content:
                writer.add(section, name, content)
            saved += 1
    return saved


def _is_worth_saving(path: str) -> bool:
    """The operator asks again for a Tool's inspection, and a memory's last use is saved in the memory."""
    return not (path.endswith(".json.used") or (path.startswith("tools/") and "/request/" in path))


async def _fetch(path: str, ages: Mapping[str, datetime], backends: Backends) -> tuple[str, Spool] | None:
    content = Spool()
    if not await backends.store.download(path, content):
        return None
    content.seek(0)
    with suppress(StalledError):  # what does not open is saved as it is
        if purpose := _purpose(path):
            return f"{_SEALED}/{path}", Spool(backends.seal.open(content.read(), purpose))
        if path.startswith("memory/") and path.split("/")[2:3] == ["recall"]:
            memo = recall.Memo.load(content.read())
            content = Spool(memo.model_copy(update={"used_at": recall.last_use(memo, path, ages)}).dump().encode())
    return f"{_PLAIN}/{path}", content


class FileRestore:
    """Writes the files that the store lacks."""

    def __init__(self, backends: Backends, run_ids: Mapping[str, str]) -> None:
        """`run_ids` gives each run whose files are wanted its present id."""
        self._store = backends.store
        self._seal = backends.seal
        self._run_ids = run_ids
        self._listed: tuple[str, set[str]] = ("", set())
        self._waiting: list[tuple[str, Spool]] = []
        self.written = 0

    async def add(self, member: Member) -> None:
        path = path_of(member)
        assert path
        folder = "/".join(path.split("/")[: 2 if path.startswith("memory/") else 1])
        if found := split_run(path):
            if found[0] not in self._run_ids:
                return
            folder = f"runs/{self._run_ids[found[0]]}"
            path = f"{folder}/{found[1]}"
        if self._listed[0] != folder:
            self._listed = folder, set(await self._store.paths(folder))
        purpose = _purpose(path) if member.name.startswith(_SEALED) else None
        if path in self._listed[1] and not (purpose and await self._has_another_seal(path, purpose)):
            return
        content = Spool(self._seal.close(member.content.read().decode(), purpose)) if purpose else member.content
        self._waiting.append((path, content))
        if len(self._waiting) == _AT_ONCE or content.is_large:
            await self.flush()

    async def flush(self) -> None:
        await in_parallel([self._store.upload(path, content) for path, content in self._waiting])
        self.written += len(self._waiting)
        self._waiting = []

    async def _has_another_seal(self, path: str, purpose: str) -> bool:
        """As in a store that has outlived the seal key."""
        try:
            self._seal.open(await self._store.get(path) or b"", purpose)
        except StalledError:
            return True
        return False
