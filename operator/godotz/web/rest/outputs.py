"""Lists and serves a run's outputs. Models wrote them, so a browser must never run one."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response

from godotz.api import SwarmRun
from godotz.errors import GodotzError, StalledError
from godotz.runs import outputs
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.errors import ErrorBody, status_of
from godotz.web.live.access import CallersRuns
from godotz.web.live.runs import RunState
from godotz.web.rest.parameters import RUN, Name, Namespace
from godotz.web.rest.requests import PageQuery
from godotz.web.rest.responses import OutputFile, OutputList, RunDetail

router = APIRouter(tags=["outputs"])
_BYTES = "application/octet-stream"
_WITH_A_RUN = 100


@router.get(RUN + "/outputs")
async def list_outputs(
    namespace: Namespace, name: Name, query: Annotated[PageQuery, Query()], caller: CurrentCaller, runs: CallersRuns
) -> OutputList:
    return await _page(await runs.run(namespace, name, fresh=True), caller, query.offset, query.limit)


@router.get(
    RUN + "/outputs/{path:path}",
    response_class=Response,
    responses={200: {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def download_output(
    namespace: Namespace, name: Name, path: str, caller: CurrentCaller, runs: CallersRuns
) -> Response:
    """As an attachment of plain bytes, whatever its name."""
    run = await runs.run(namespace, name, fresh=True)
    async with caller.data.files(run) as files:
        output = await outputs.at(path, files)
        if output is None:
            raise StalledError("NotFound", f"{run.ref} has no output '{path}'. Its `outputs` list those that it has.")
        content = await files.file(output.digest)
    disposition = f"attachment; filename*=UTF-8''{quote(path.rpartition('/')[2], safe='')}"
    return Response(content, media_type=_BYTES, headers={"Content-Disposition": disposition})


async def with_outputs(state: RunState, caller: Caller) -> RunDetail:
    """One who may read runs and not their outputs still gets the rest. An outage must not pass for no outputs."""
    page, refusal = OutputList(items=[], total=0), None
    try:
        if state.run.status.started_at:
            page = await _page(state.run, caller, 0, _WITH_A_RUN)
    except GodotzError as error:
        if not is_lasting(error):
            raise
        refusal = ErrorBody(reason=error.reason, message=error.message)
    return RunDetail.of(state, outputs=page.items, outputs_total=page.total, outputs_error=refusal)


def is_lasting(error: GodotzError) -> bool:
    """Whether asking the store again would be of no use."""
    return isinstance(error, StalledError) or status_of(error) == 403


async def _page(run: SwarmRun, caller: Caller, offset: int, limit: int) -> OutputList:
    async with caller.data.files(run) as files:
        listed = await outputs.listed(files)
        shown = await outputs.with_texts(listed[offset : offset + limit], files)
    return OutputList(items=[OutputFile.of(each, run) for each in shown], total=len(listed))
