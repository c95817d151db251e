"""Posts to a chat's incoming webhook, in the form that the chat takes. The URL is a credential, so no error has it."""

import asyncio
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from godotz.api.values import Json
from godotz.clients.http import HttpClient, HttpError
from godotz.common.retry_after import retry_after
from godotz.errors import StalledError, UnavailableError

_TIMEOUT_SECONDS = 10
_DISCORD = re.compile(r"(.+\.)?discord(app)?\.com")
# A workflow may post a card to Teams, or be any program that reads the fields.
_WORKFLOW = re.compile(r".+\.(logic\.azure\.(com|us)|api\.powerplatform\.com)")
_TEAMS_CONNECTOR = re.compile(r".+\.webhook\.office\.com")
_SUPPRESS_EMBEDS = 4
# Discord takes 2,000 UTF-16 units in all.
LONGEST_BODY = 1600
_LONGEST_TITLE = 380
# No chat has an escape that the others read too. These would end a code block, or make a link.
_LOOK_ALIKES = str.maketrans({"`": "'", "<": "\u2039", ">": "\u203a"})
# An e-mail address stays whole, since it may be a signer's name in a command.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@|@(?=everyone|here|channel|all\b)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class WebhookBusy(UnavailableError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__("WebhookFailed", message)
        self.seconds = seconds
        """What its Retry-After asks for, or 0."""


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    host: str

    def payload(self, title: str, body: str, fields: Json) -> Json:
        """`body` may quote anyone. `fields` are for programs, and may bring a `text` of their own."""
        title, body = _inert(title, _LONGEST_TITLE), _inert(body, LONGEST_BODY)
        text = f"{title}\n```\n{body}\n```"
        if _WORKFLOW.fullmatch(self.host):
            return fields | _adaptive_card(title, body)
        if _TEAMS_CONNECTOR.fullmatch(self.host) and "text" not in fields:
            return _adaptive_card(title, body)
        if not _DISCORD.fullmatch(self.host):
            return {"text": text} | fields
        if urlsplit(self.url).path.rstrip("/").endswith("/slack"):
            return {"text": fields.get("text", text)}
        return {"content": text, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}

    async def post(self, payload: Json, headers: dict[str, str] | None = None) -> None:
        try:
            # The client's own limit is for each wait, which an answer that trickles never reaches.
            async with asyncio.timeout(_TIMEOUT_SECONDS), HttpClient(timeout=_TIMEOUT_SECONDS) as client:
                response = await client.post(self.url, json=payload, headers=headers, last_bytes=1024)
        except (HttpError, TimeoutError) as error:
            message = f"The webhook at {self.host} did not answer ({type(error).__name__})."
            raise UnavailableError("WebhookUnavailable", message) from None
        message = f"The webhook at {self.host} answered {response.status}."
        if response.may_pass:
            raise WebhookBusy(message, retry_after(response.headers))
        if not response.is_success:
            raise StalledError("WebhookFailed", message)


def _inert(text: str, longest: int) -> str:
    text = _MENTION.sub("@\u200b", _UNPRINTABLE.sub("\ufffd", text))
    units = text.translate(_LOOK_ALIKES).encode("utf-16-le")
    return units[: 2 * longest].decode("utf-16-le", errors="ignore")


def _adaptive_card(title: str, body: str) -> Json:
    """A TextRun, unlike a TextBlock, is not read as Markdown. Only its template functions must be broken up."""
    runs = [{"text": title, "weight": "Bolder"}, *({"text": line} for line in body.splitlines() if line)]
    runs = [run | {"type": "TextRun", "text": run["text"].replace("{{", "{\u200b{")} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [r]} for r in runs]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}
