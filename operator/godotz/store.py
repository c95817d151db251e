"""The object store that the operator, the workers and `omc` share: `file://` or `s3://`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import from_url

from godotz.errors import Refusal, Unavailable


class Store:
    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {"mkdir": True, "automatic_cleanup": True} if url.startswith("file:") else {}
        try:
            self._objects = from_url(url, **options)
        except (BaseError, ValueError, OSError) as error:
            raise Refusal("NotConfigured", f"The object store {url} cannot be opened: {_first_line(error)}") from None

    async def get(self, path: str) -> bytes | None:
        with _reaching_store():
            try:
                return bytes(await (await obstore.get_async(self._objects, path)).bytes_async())
            except FileNotFoundError:
                return None

    async def put(self, path: str, content: bytes) -> None:
        with _reaching_store():
            await obstore.put_async(self._objects, path, content)

    async def paths(self, prefix: str) -> list[str]:
        return list(await self.ages(prefix))

    async def ages(self, prefix: str) -> dict[str, datetime]:
        """When each path was last written."""
        with _reaching_store():
            entries = await obstore.list(self._objects, prefix).collect_async()
        return {entry["path"]: entry["last_modified"] for entry in entries}

    async def remove(self, paths: list[str]) -> None:
        with _reaching_store():
            while paths:
                try:
                    await obstore.delete_async(self._objects, paths)
                    return
                except FileNotFoundError:  # someone else was faster with one of them
                    paths = [path for path in paths if await self.get(path) is not None]

    async def delete(self, prefix: str) -> None:
        await self.remove(await self.paths(prefix))


@contextmanager
def _reaching_store() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable("StoreUnavailable", f"The object store failed: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
