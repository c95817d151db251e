"""Turns what an MCP server answers into the text that the model reads."""

import base64
import json
from email.message import Message

from mcp import MCPError, types

from godotz.tools.model import Answer

_TEXT_SUBTYPES = {"json", "x-ndjson", "xml", "yaml", "x-yaml", "toml", "javascript", "sql", "x-sh"}


def answer_of(result: types.CallToolResult) -> Answer:
    parts = [_block_text(block) for block in result.content]
    if result.structured_content is not None and not _is_repeated(result):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    silence = "The tool failed, and gave no reason." if result.is_error else "The tool returned nothing."
    return Answer("\n".join(filter(None, parts)) or silence, result.is_error)


def answer_of_error(error: MCPError) -> Answer:
    details = "" if error.data is None else f"\n{json.dumps(error.data, ensure_ascii=False)}"
    return Answer(f"{error}{details}", is_error=True)


def _block_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        about = ", ".join(filter(None, [block.name, block.mime_type, block.description]))
        return f"[link to {block.uri}: {about}]"
    if isinstance(block, types.EmbeddedResource):
        resource = block.resource
        if isinstance(resource, types.TextResourceContents):
            return f"[resource {resource.uri}]\n{resource.text}"
        text = text_of_blob(resource.blob, resource.mime_type)
        if text is None:
            return f"[resource {resource.uri} left out: {resource.mime_type or 'binary data'}]"
        return f"[resource {resource.uri}]\n{text}"
    return f"[{block.type} left out]"


def text_of_blob(blob: str, media_type: str | None) -> str | None:
    """None unless it is of a text type, and really is text."""
    header = Message()
    header["Content-Type"] = media_type or "text/plain"
    subtype = header.get_content_subtype().rpartition("+")[2]  # application/ld+json is JSON
    if header.get_content_maintype() != "text" and subtype not in _TEXT_SUBTYPES:
        return None
    try:
        text = base64.b64decode(blob).decode(header.get_content_charset("utf-8"))
        text.encode()  # some charsets can spell half a surrogate pair, which cannot be stored
    except (ValueError, LookupError):
        return None
    return None if "\0" in text else text


def _is_repeated(result: types.CallToolResult) -> bool:
    """MCP asks servers to give structured content as text too, and the model should not pay for it twice."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    values = [_parsed(text) for text in texts]
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    # The SDKs give a list as one block for each element.
    shown = [*texts, *values, texts, values, blocks] if blocks else []
    data = result.structured_content
    # They also wrap whatever is no object, as in {"result": 3}.
    is_wrapped = isinstance(data, dict) and data.keys() in ({"result"}, {"content"})
    return data in shown or (is_wrapped and next(iter(data.values())) in shown)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
