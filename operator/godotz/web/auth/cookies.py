"""The browser holds the session, so that every replica serves it. A cookie has only what its owner may know."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from godotz.web.addresses import public_url
from godotz.web.errors import RequestError

# Browsers drop a cookie of more than 4,096 bytes, and a token with many groups is longer.
_PART_BYTES = 3800
_MOST_PARTS = 8


@dataclass(frozen=True)
class Cookie:
    name: str
    seconds: int | None = None
    """Without it, the cookie lasts until the browser closes."""

    def read(self, request: Request) -> str:
        parts = []
        for name in self._names(request):
            if name not in request.cookies:
                break
            parts.append(request.cookies[name])
        return unquote("".join(parts))

    def write(self, request: Request, response: Response, value: str) -> None:
        """An empty value deletes it."""
        text = quote(value, safe="")
        if len(text) > _PART_BYTES * _MOST_PARTS:
            message = f"The token is over {_PART_BYTES * _MOST_PARTS:,} bytes. Have its issuer put fewer groups in it."
            raise RequestError(413, "TooLarge", message)
        is_secure = _is_secure(request)
        for index, name in enumerate(self._names(request)):
            if part := text[index * _PART_BYTES :][:_PART_BYTES]:
                response.set_cookie(name, part, self.seconds, secure=is_secure, httponly=True, samesite="lax")
            elif name in request.cookies:
                response.delete_cookie(name, secure=is_secure, httponly=True, samesite="lax")

    def _names(self, request: Request) -> list[str]:
        """With the prefix, a neighbouring subdomain cannot plant a session of its own."""
        prefix = "__Host-" if _is_secure(request) else ""
        return [f"{prefix}{self.name}-{index}" for index in range(_MOST_PARTS)]


TOKEN = Cookie("godotz-token")
REFRESH_TOKEN = Cookie("godotz-refresh")
SIGN_IN = Cookie("godotz-sign-in", seconds=900)


def _is_secure(request: Request) -> bool:
    """By the address in the browser, since a port-forward reaches the same server over plain HTTP."""
    is_own_name = public_url(request).startswith(f"https://{request.headers.get('host')}")
    return is_own_name or request.url.scheme == "https" or request.headers.get("x-forwarded-proto") == "https"
