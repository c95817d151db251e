"""On whose behalf a request is served. A route reaches the cluster and the store only through this."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

from fastapi import Depends
from starlette.requests import HTTPConnection

from godotz.clients.kube import Kube
from godotz.teams.data import NamespaceData, OwnData

if TYPE_CHECKING:
    from godotz.audit.trail import Trail

SCOPE_KEY = "godotz.caller"


@dataclass(frozen=True)
class Caller:
    kube: Kube
    """It outlives the request, so a watch may keep it. Once the token has expired, it raises a 401."""
    name: str
    key: str
    """For caches. It is of the token and not of the name, since two tokens of one user may differ in their rights."""
    data: NamespaceData
    namespace: str = ""
    """The only one to show, under `omc ui --namespace`."""

    @classmethod
    async def own(cls, kube: Kube, namespace: str = "", trail: "Trail | None" = None) -> Self:
        """The user of this process."""
        return cls(kube, await kube.user_name() or "you", "own", OwnData(kube, trail), namespace)


def caller_of(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.scope[SCOPE_KEY]
    return caller


async def _current(connection: HTTPConnection) -> Caller:
    """FastAPI would run a plain function in a thread."""
    return caller_of(connection)


CurrentCaller = Annotated[Caller, Depends(_current)]
