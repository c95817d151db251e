"""What several routes take from a request's address and headers."""

from typing import Annotated

from fastapi import Depends, Header, Path

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.runs.commands import whole_run
from godotz.web.caller import CurrentCaller

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
NAMESPACE_PATTERN = f"^{_LABEL}$"
NAME_PATTERN = rf"^{_LABEL}(\.{_LABEL})*$"

IN_NAMESPACE = "/namespaces/{namespace}"
RUN = IN_NAMESPACE + "/runs/{name}"

Namespace = Annotated[str, Path(pattern=NAMESPACE_PATTERN, max_length=63)]
Name = Annotated[str, Path(pattern=NAME_PATTERN, max_length=253)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="A repeat of the request with the same key gives the same run, for as long as that run exists.",
    ),
]


async def _editable(namespace: Namespace, name: Name, caller: CurrentCaller) -> SwarmRun:
    """An empty dry run reads it, and refuses a viewer even where the request would have changed nothing."""
    return whole_run(await caller.kube.merge(Ref("SwarmRun", namespace, name), {}, dry_run=True))


EditableRun = Annotated[SwarmRun, Depends(_editable)]


def path_of(run: SwarmRun) -> str:
    return "/api/v1" + RUN.format(namespace=run.namespace, name=run.name)
