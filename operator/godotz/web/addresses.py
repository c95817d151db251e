"""The server's own address, as its clients know it."""

from starlette.requests import HTTPConnection


def public_url(connection: HTTPConnection) -> str:
    """With no slash at its end. It is that of `--url`, or else the one that this request was sent to."""
    if configured := connection.app.state.url:
        return str(configured)
    scheme = "https" if connection.headers.get("x-forwarded-proto") == "https" else connection.url.scheme
    return f"{scheme}://{connection.url.netloc}{connection.scope.get('root_path', '')}"


def route_path(connection: HTTPConnection) -> str:
    """Without the secret path of `omc ui`."""
    path: str = connection.scope["path"]
    return path.removeprefix(connection.scope.get("root_path", ""))
