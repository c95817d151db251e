"""A run's files as text of a size that a page can hold."""

from godotz.swarm.run.run_files import RunFiles
from godotz.web.console.models import Text

LONGEST_TEXT = 200_000
LONGEST_PATCH = 2_000_000


async def text_of(name: str, digest: str, files: RunFiles, most: int = LONGEST_TEXT) -> Text:
    content = await files.file(digest)
    text = content[:most].decode(errors="backslashreplace")
    return Text(name=name, text=text, size=len(content), is_cut=len(content) > most)


async def end_of(name: str, digest: str, files: RunFiles) -> Text:
    """For a log, whose last lines say what went wrong."""
    content = await files.file(digest)
    text = content[-LONGEST_TEXT:].decode(errors="backslashreplace")
    return Text(name=name, text=text, size=len(content), is_cut=len(content) > LONGEST_TEXT)
