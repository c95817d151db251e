"""How a request gets at its caller's runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, FastAPI
from starlette.requests import HTTPConnection

from godotz.web.caller import caller_of
from godotz.web.live.runs import LiveRuns
from godotz.web.live.watches import Watches


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Watches]]:
    watches = Watches()
    try:
        yield {"watches": watches}
    finally:
        await watches.close()


def runs_of(connection: HTTPConnection) -> LiveRuns:
    caller = caller_of(connection)
    return LiveRuns(connection.state.watches, caller.key, caller.kube)


async def _current(connection: HTTPConnection) -> LiveRuns:
    return runs_of(connection)


CallersRuns = Annotated[LiveRuns, Depends(_current)]
