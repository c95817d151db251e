"""The routes that `omc ui` has always had. They answer 200 even with an error."""

from collections.abc import Awaitable

from fastapi import APIRouter

from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.errors import GodotzError
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.console.first_views import Views

router = APIRouter(prefix="/api", include_in_schema=False)


@router.get("/overview")
async def overview(caller: CurrentCaller) -> Json:
    return await _answer(_views(caller).overview())


@router.get("/runs/{ns}/{name}")
async def run(ns: str, name: str, caller: CurrentCaller) -> Json:
    return await _answer(_views(caller).run(Ref("SwarmRun", ns, name)))


@router.get("/runs/{ns}/{name}/{agent}")
async def agent(ns: str, name: str, agent: str, caller: CurrentCaller) -> Json:
    return await _answer(_views(caller).agent(Ref("SwarmRun", ns, name), agent))


def _views(caller: Caller) -> Views:
    return Views(caller.kube, caller.namespace, caller.data.files)


async def _answer(view: Awaitable[Json]) -> Json:
    try:
        return await view
    except GodotzError as error:
        return {"error": error.message}
