"""The one form in which the server says no."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from godotz.api.findings import spell
from godotz.clients.kube import KubeApiError
from godotz.errors import GodotzError, UnavailableError
from godotz.swarm.spec.input_schema import InvalidInputError

# Any other reason is a conflict with the state of things.
STATUS_OF_REASON = {
    "Forbidden": 403,
    "NotFound": 404,
    "NamespaceNotFound": 404,
    "TooLarge": 422,
    "InvalidInput": 422,
    "IdempotencyKeyReused": 422,
    "Unsigned": 422,
    "NotASignOff": 422,
    "Ambiguous": 422,
    "NotConfigured": 503,
}
_MOST_FIELDS = 20


class FieldError(BaseModel):
    field: str
    message: str


class ErrorBody(BaseModel):
    reason: str
    message: str
    fields: list[FieldError] = []


class RequestError(GodotzError):
    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        fields: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(reason, message)
        self.status = status
        self.fields = fields or {}
        self.headers = headers or {}


def status_of(error: GodotzError) -> int:
    if isinstance(error, RequestError | KubeApiError):
        return error.status
    return 503 if isinstance(error, UnavailableError) else STATUS_OF_REASON.get(error.reason, 409)


def response_to(error: GodotzError) -> Response:
    status = status_of(error)
    fields, headers = (error.fields, dict(error.headers)) if isinstance(error, RequestError) else ({}, {})
    if isinstance(error, InvalidInputError):
        fields = {spell(each.path): each.message for each in error.findings}
    if status == HTTPStatus.UNAUTHORIZED:
        headers.setdefault("WWW-Authenticate", 'Bearer realm="godotz", error="invalid_token"')
    listed = [FieldError(field=_encodable(field), message=_encodable(why)) for field, why in fields.items()]
    body = ErrorBody(reason=error.reason, message=_encodable(error.message), fields=listed)
    return Response(body.model_dump_json(), status, headers, "application/json")


async def handle(_: Request, error: Exception) -> Response:
    match error:
        case GodotzError():
            return response_to(error)
        case RequestValidationError():
            return response_to(_invalid(error))
        case HTTPException():
            reason = HTTPStatus(error.status_code).phrase.title().replace(" ", "")
            return response_to(RequestError(error.status_code, reason, error.detail, headers=error.headers))
    return response_to(RequestError(500, "InternalError", "The server failed. Its log has the cause."))


def _invalid(error: RequestValidationError) -> RequestError:
    fields = {}
    for each in error.errors()[:_MOST_FIELDS]:
        place, *path = each["loc"]
        is_whole = not path or each["type"] == "json_invalid"
        fields[place if is_whole else ".".join(map(str, path))] = each["msg"]
    return RequestError(422, "Invalid", "; ".join(f"{field}: {why}" for field, why in fields.items()), fields)


def _encodable(text: str) -> str:
    """A message may quote half a surrogate pair from the request."""
    return text.encode(errors="backslashreplace").decode()
