"""Serves `omc ui` under a path that other users of the machine and other web sites do not know."""

import hmac

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class SecretPath:
    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app = app
        self._root = f"/{secret}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        given = scope["path"][: len(self._root) + 1]
        if not hmac.compare_digest(given.encode(errors="replace"), f"{self._root}/".encode()):
            return await PlainTextResponse("Open the whole address that `omc ui` printed.", 404)(scope, receive, send)
        return await self._app({**scope, "root_path": self._root}, receive, send)
