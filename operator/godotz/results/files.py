"""A run's files as its tally reads them. The tally itself is kept there too, as `tally`, sealed."""

from collections.abc import AsyncIterator
from typing import Self

from godotz.audit.events import Event
from godotz.swarm.run.run_files import RunFiles, S
from godotz.trust.seal import Seal

_BATCH = 500


class TallyFiles(RunFiles):
    async def tally(self, seal: Seal) -> Event | None:
        return await self._unseal(Event, "tally", seal)

    async def put_tally(self, event: Event, seal: Seal) -> None:
        await self._seal("tally", event, seal)

    async def each(self, kind: type[S], folder: str) -> AsyncIterator[S]:
        """A few at a time, since a run may have millions."""
        paths = await self._store.paths(f"{self._root}/{folder}")
        for start in range(0, len(paths), _BATCH):
            for record in await self._read_paths(kind, paths[start : start + _BATCH]):
                yield record

    def of_run(self, run_id: str) -> Self:
        return type(self)(self._store, run_id)
