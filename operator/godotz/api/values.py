"""Small value types that several kinds share, each with the hint that a wrong value gets."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import rfc8785
from pydantic import AfterValidator, Field
from pydantic.fields import FieldInfo

Json = dict[str, Any]


def matching(pattern: str, hint: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not {hint}")
        return value

    return AfterValidator(check)


def published(pattern: str, max_length: int) -> FieldInfo:
    """The same pattern for the API server. Pydantic's own check would quote it in place of a hint."""
    return Field(max_length=max_length, json_schema_extra={"pattern": f"^({pattern})$"})  # type: ignore[no-any-return]


LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"{LABEL}(\.{LABEL})*"
_KEY = r"[-._a-zA-Z0-9]+"
_MODEL = r"[A-Za-z0-9][-A-Za-z0-9._:/@+~]*"
_PORT = "([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
COMMIT_ID = "[0-9a-f]{40}"
_DIGEST = "sha256:[0-9a-f]{64}"
_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_ENDPOINT = r"(\*|(\*\.)?[A-Za-z0-9][-A-Za-z0-9._]*|[0-9.]+/[0-9]{1,2}|\[[0-9A-Fa-f:.]+(/[0-9]{1,3})?\]):" + _PORT
_DURATION = r"([0-9]{1,6}(ms|s|m|h|d))+"
_HTTP_URL = r"https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:" + _PORT + r")?(/[^\s#]*)?"

NamespaceName = Annotated[
    str, published(LABEL, 63), matching(LABEL, "a namespace's name; use lower-case letters, digits and '-'")
]
ObjectName = Annotated[
    str,
    published(SUBDOMAIN, 253),
    matching(SUBDOMAIN, "a Kubernetes name; use lower-case letters, digits, '-' and '.'"),
]
DataKey = Annotated[str, published(_KEY, 253), matching(_KEY, "a key; use letters, digits, '-', '_' and '.'")]
ModelName = Annotated[
    str, published(_MODEL, 253), matching(_MODEL, "a model's name, such as omp/worker or openai/gpt-4.1")
]
Digest = Annotated[str, published(_DIGEST, 71), matching(_DIGEST, "a digest: sha256: and 64 hex digits")]
Duration = Annotated[
    str, published(_DURATION, 32), matching(_DURATION, "a duration; write a number and a unit, such as 30s or 1h")
]
HttpUrl = Annotated[
    str,
    published(_HTTP_URL, 2048),
    matching(_HTTP_URL, "a URL such as https://host/v1 (credentials go in a Secret, not in the URL)"),
]
Endpoint = Annotated[
    str, published(_ENDPOINT, 260), matching(_ENDPOINT, "a host and port, such as api.example.com:443")
]
VariableName = Annotated[
    str, published(_VARIABLE, 128), matching(_VARIABLE, "a variable's name; use letters, digits and '_'")
]
# The ledger counts billionths of a dollar in Lua's doubles, which are exact to nine million dollars.
Dollars = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Period = Literal["1h", "1d", "1w", "1mo", "1y"]
System = Literal["x86_64-linux", "aarch64-linux", "aarch64-darwin", "x86_64-darwin"]
NodeRole = Annotated[str, published(LABEL, 48), matching(LABEL, "a role; use lower-case letters, digits and '-'")]
Isolation = Literal["rcopy", "shared", "none"]

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds(duration: str) -> float:
    parts = re.findall(r"([0-9]+)(ms|s|m|h|d)", duration)
    return sum(int(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def is_duration(text: str) -> bool:
    return len(text) <= 32 and bool(re.fullmatch(_DURATION, text))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def dollars(amount: float) -> str:
    """Cents at least, and as many further digits as a small amount needs."""
    whole, fraction = f"{amount:,.9f}".split(".")
    return f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"


def digest(value: Any) -> str:
    """Of JSON data, whatever its key order and number spelling."""
    return "sha256:" + hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def short_hash(value: Any, length: int) -> str:
    return digest(value).removeprefix("sha256:")[:length]


def plain_numbers(value: Any) -> Any:
    """JSON data with `2.0` as `2`, the way the API server gives it back."""
    match value:
        case dict():
            return {key: plain_numbers(item) for key, item in value.items()}
        case list():
            return [plain_numbers(item) for item in value]
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)
    return value


def _plain_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(_VARIABLE, name):
            raise ValueError(f"{name!r} is not a variable's name; use letters, digits and '_'")
        if name in ("LD_PRELOAD", "LD_AUDIT"):
            raise ValueError(f"{name} would load code into every program; remove it")
        if "\0" in value:
            raise ValueError(f"{name} holds a NUL character; remove it")
    return variables


Environment = Annotated[dict[str, str], Field(max_length=256), AfterValidator(_plain_variables)]


def _portable(value: Json) -> Json:
    try:
        rfc8785.dumps(value)
    except rfc8785.CanonicalizationError as error:
        raise ValueError(f"holds a value that JSON cannot carry exactly ({error}); put it in quotes") from None
    return value


# Free-form data inside a spec. It is signed and hashed, so it must have a canonical form.
FreeForm = Annotated[Json, AfterValidator(_portable)]
