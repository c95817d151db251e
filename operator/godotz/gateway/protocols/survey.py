"""What a request holds that bears on its price."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from godotz.api.values import Json
from godotz.gateway.protocols.fields import object_of, text_of
from godotz.gateway.protocols.images import image_size
from godotz.ledger.responses import GatewayError

# More than any provider takes. Measuring without end would hold up the other requests.
_MOST_IMAGES = 4000
_MOST_IDS = 20_000
# What a provider writes to explain a tool that it has defined, such as Claude's computer use.
BUILT_IN_TOOL_TOKENS = 8192
ANOTHER_MODEL = "it would let the provider choose another model"
AUDIO = "the price list has no rate for audio or video"
STORED = "it names something that is stored at the provider, where every team shares one account"
RUNS_AT_PROVIDER = "it runs at the provider, with no limit on its cost"


class Picture(NamedTuple):
    length: int
    """Of its base64."""
    size: tuple[int, int]


@dataclass
class Survey:
    images: int = 0
    pictures: list[Picture] = field(default_factory=list)
    has_instructions: bool = False
    """Whether the provider adds its own, for tools or for a format."""
    added_tokens: int = 0
    """Input that takes no bytes in the request."""
    added_output: int = 0
    choices: int = 1
    passes: int = 1
    """How often the model may read the prompt."""
    is_batch: bool = False
    """Whether it holds several prompts, each with a window of its own."""
    reference: str = ""
    """Describes some content whose size does not follow from its bytes."""
    has_url: bool = False
    has_files: bool = False
    ids: list[str] = field(default_factory=list)
    """Of earlier replies and their items, which the provider has stored."""
    unknown: dict[str, None] = field(default_factory=dict)
    """The names of fields and the types of blocks, in order."""
    tier: str | None = None
    factors: dict[str, str] = field(default_factory=dict)
    """By the field that asks for it: a region or a speed."""
    has_hour_cache: bool = False

    def add_unknown(self, name: Any) -> None:
        self.unknown[text_of(name)[:100] or "a block with no type"] = None

    def add_cache_control(self, holder: Json) -> None:
        if "cache_control" in holder:
            self.has_hour_cache |= object_of(holder["cache_control"]).get("ttl") not in (None, "5m")

    def add_image(self, encoded: Any) -> None:
        size = image_size(text_of(encoded)) if len(self.pictures) < _MOST_IMAGES and not self.reference else None
        if size:
            self.pictures.append(Picture(len(encoded), size))
        else:
            self.reference = self.reference or "an image that is not a still PNG, JPEG, GIF or WebP"

    def add_image_url(self, url: Any) -> None:
        self.images += 1
        if text_of(url).startswith("data:"):
            _refuse_audio(url)
            self.add_image(url.partition(";base64,")[2])
        else:
            self.add_url(url)

    def add_file(self, data: Any) -> None:
        self.has_files = True
        if text_of(data).startswith(("http://", "https://")):
            self.add_url(data)
        else:
            _refuse_audio(text_of(data))
            self.reference = "a file"

    def add_url(self, url: Any) -> None:
        if not text_of(url).startswith(("http://", "https://")) or "generativelanguage.googleapis.com" in url:
            raise cannot_meter("A file's address", STORED, "Send the file itself, or an https:// URL.")
        self.has_url = True
        self.reference = "a URL"

    def add_id(self, id_: Any) -> None:
        if len(self.ids) == _MOST_IDS:
            raise GatewayError(413, "request_too_large", f"A request may name {_MOST_IDS:,} stored items at most.")
        self.ids.append(text_of(id_))
        self.reference = "the id of an earlier reply"


def _refuse_audio(data_url: str) -> None:
    if data_url.startswith(("data:audio/", "data:video/")):
        raise cannot_meter("A recording", AUDIO)


def cannot_meter(what: str, reason: str, remedy: str = "Remove it.") -> GatewayError:
    return GatewayError(400, "unsupported_content", f"{what} is refused, because {reason}. {remedy}")
