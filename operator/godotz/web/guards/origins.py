"""Keeps other sites' pages from using a browser against the server, directly or by DNS rebinding."""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request

from godotz.web.errors import RequestError

# No public DNS server answers for these.
_PRIVATE_SUFFIXES = (".localhost", ".svc", ".cluster.local")


class Hosts:
    """The names that the server answers to. `*` is any, and `*.example.com` any that ends so."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = {name.lower().rstrip(".") for name in names}
        self._suffixes = (*_PRIVATE_SUFFIXES, *(name[1:] for name in self._names if name.startswith("*")))

    def check(self, request: Request) -> None:
        name = _host_name(request.headers.get("host", "localhost"))
        if not (name and (name == "localhost" or name in self._names or name.endswith(self._suffixes) or _is_ip(name))):
            message = f"This server does not answer to the name '{name}'. Start it with --allow-host for that name."
            raise RequestError(403, "UnknownHost", message)


def check_same_origin(request: Request, url: str) -> None:
    """Only browsers send these headers, and a page cannot forge them. Following a link here is no attack."""
    headers = request.headers
    if request.method in ("GET", "HEAD") and headers.get("sec-fetch-mode") == "navigate":
        return
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    elif origin := headers.get("origin"):  # over plain HTTP, browsers send only this
        own = {headers.get("host"), headers.get("x-forwarded-host"), urlsplit(url).netloc} - {None, ""}
        is_own = origin.partition("://")[2] in own
    else:
        is_own = True
    if not is_own:
        raise RequestError(403, "CrossSite", "A page of another site may not call this server. Call it from a backend.")


def _host_name(header: str) -> str:
    try:
        return (urlsplit(f"//{header}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _is_ip(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
