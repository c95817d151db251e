"""The console's routes."""

from typing import Annotated

from fastapi import APIRouter, Query

from godotz.web.console import models
from godotz.web.console.models import Kind, Level, Page

router = APIRouter(prefix="/api/v1/console", tags=["console"])

_RUN = "/namespaces/{namespace}/runs/{name}"
_ITEM = _RUN + "/agents/{agent}/items/{item}"
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=200)]


@router.get("/access")
async def access(namespace: str = "") -> models.Access:
    raise NotImplementedError


@router.get("/overview")
async def overview(namespace: str = "", limit: Limit = 50) -> models.Overview:
    raise NotImplementedError


@router.get("/waiting")
async def waiting(namespace: str = "", offset: Offset = 0, limit: Limit = 50) -> Page[models.Waiting]:
    raise NotImplementedError


@router.get("/failures")
async def failures(namespace: str = "", offset: Offset = 0, limit: Limit = 50) -> Page[models.FailedRun]:
    raise NotImplementedError


@router.get("/allowances")
async def allowances(namespace: str = "") -> list[models.Allowance]:
    raise NotImplementedError


@router.get("/objects/{kind}")
async def list_objects(
    kind: Kind, namespace: str = "", q: str = "", level: Level | None = None, offset: Offset = 0, limit: Limit = 50
) -> models.ObjectList:
    raise NotImplementedError


@router.get("/objects/{kind}/{name}")
async def read_object(kind: Kind, name: str, namespace: str = "") -> models.ObjectDetail:
    raise NotImplementedError


@router.get(_RUN)
async def run_page(namespace: str, name: str) -> models.RunPage:
    raise NotImplementedError


@router.get(_RUN + "/children")
async def children(namespace: str, name: str, offset: Offset = 0, limit: Limit = 50) -> Page[models.Row]:
    raise NotImplementedError


@router.get(_RUN + "/approvals/{approval}")
async def approval(namespace: str, name: str, approval: str) -> models.WaitingDetail:
    raise NotImplementedError


@router.get(_RUN + "/changes")
async def changes(namespace: str, name: str) -> models.Changes:
    raise NotImplementedError


@router.get(_RUN + "/setup")
async def setup(namespace: str, name: str) -> list[models.Command]:
    raise NotImplementedError


@router.get(_RUN + "/agents/{agent}/items")
async def items(
    namespace: str, name: str, agent: str, state: models.ItemState | None = None, offset: Offset = 0, limit: Limit = 50
) -> Page[models.Item]:
    raise NotImplementedError


@router.get(_ITEM)
async def item(namespace: str, name: str, agent: str, item: str) -> models.ItemDetail:
    raise NotImplementedError


@router.get(_ITEM + "/transcript")
async def transcript(
    namespace: str, name: str, agent: str, item: str, after: str = "", limit: Limit = 200
) -> models.Transcript:
    raise NotImplementedError
