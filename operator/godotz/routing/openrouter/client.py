"""The two requests to OpenRouter's API that make up its catalogue. Neither needs a key."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from godotz.api.values import Json
from godotz.clients.http import HttpClient, HttpError
from godotz.errors import UnavailableError

_TIMEOUT_SECONDS = 20
# The whole list is about a megabyte.
_MOST_BYTES = 16 * 2**20
_MOST_PAGES = 20
# By default, it lists no embedding models.
_EVERY_MODEL = {"output_modalities": "all"}


class Models(NamedTuple):
    rows: dict[str, Json]
    """By id."""
    is_whole: bool


async def fetch_models(source: str) -> Models:
    """Raises `UnavailableError`."""
    rows: list[Any] = []
    query = _EVERY_MODEL
    for _ in range(_MOST_PAGES):
        page = await _get(source, "/models", query, _MOST_BYTES if not rows else _MOST_BYTES // 4)
        if page is None or not isinstance(page.get("data"), list):
            raise _unavailable(source, "/models holds no list of models")
        rows += page["data"]
        links = page.get("links")
        following = links.get("next") if isinstance(links, dict) else None
        if not following:
            break
        # Only its query, so that an answer cannot send the operator to another address.
        query = _EVERY_MODEL | dict(parse_qsl(str(following).partition("?")[2]))
    else:
        raise _unavailable(source, f"/models has more than {_MOST_PAGES} pages")
    by_id = {row["id"]: row for row in rows if isinstance(row, dict) and isinstance(row.get("id"), str)}
    if not by_id:
        raise _unavailable(source, "/models lists no model")
    total = page.get("total_count")
    return Models(by_id, is_whole=not isinstance(total, int) or len(rows) >= total)


async def fetch_endpoints(source: str, id_: str) -> list[Json]:
    """One for each provider and service tier. Raises `UnavailableError`."""
    path = f"/models/{id_}/endpoints"
    answer = await _get(source, path, None, _MOST_BYTES // 4)
    if answer is None:
        return []
    data = answer.get("data")
    endpoints = data.get("endpoints") if isinstance(data, dict) else None
    if not isinstance(endpoints, list):
        raise _unavailable(source, f"{path} holds no list of providers")
    return endpoints


async def _get(source: str, path: str, query: Mapping[str, str] | None, most_bytes: int) -> Json | None:
    """None if there is no such thing."""
    try:
        async with asyncio.timeout(3 * _TIMEOUT_SECONDS), HttpClient(source, timeout=_TIMEOUT_SECONDS) as client:
            response = await client.get(path, params=query, most_bytes=most_bytes)
        if response.status == HTTPStatus.NOT_FOUND:
            return None
        answer = response.raise_for_status().json()
    except (HttpError, TimeoutError) as error:
        raise _unavailable(source, f"{path}: {str(error) or 'Timed out'}") from None
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise _unavailable(source, f"{path} is no JSON object")
    return answer


def _unavailable(source: str, cause: str) -> UnavailableError:
    host = urlsplit(source).hostname
    return UnavailableError("PricesUnavailable", f"OpenRouter's catalogue at {host} cannot be read ({cause}).")
