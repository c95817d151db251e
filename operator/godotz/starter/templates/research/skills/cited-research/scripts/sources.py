"""Fetches sources, checks an answer's quotations against them, and prints the report.

sources.py read URL
sources.py collect|check|report INPUTS
"""

import json
import os
import re
import sys
import unicodedata
from html.parser import HTMLParser
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin
from urllib.request import Request, urlopen

MOST_BYTES = 1_500_000
HIDDEN = ("script", "style", "template")
BLOCKS = re.compile("p|div|br|li|d[dt]|t[rdh]|h[1-6]|pre|title|section|blockquote")
PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text: list[str] = []
        self.links: list[str] = []
        self.is_hidden = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.is_hidden |= tag in HIDDEN
        if BLOCKS.fullmatch(tag):
            self.text.append("\n")
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link)

    def handle_endtag(self, tag: str) -> None:
        self.is_hidden &= tag not in HIDDEN
        if BLOCKS.fullmatch(tag):
            self.text.append("\n")

    def handle_data(self, data: str) -> None:
        if not self.is_hidden:
            self.text.append(re.sub(r"\s+", " ", data))


def fetch(url: str) -> tuple[str, list[str]]:
    """A page's text and links."""
    if not url.startswith(("https://", "http://")):
        raise ValueError("it is no web address")
    request = Request(quote(url, safe="%/:?#[]@!$&'()*+,;="), headers={"User-Agent": "godotz-research"})
    with urlopen(request, timeout=30) as reply:
        kind = reply.headers.get_content_type()
        if not kind.startswith("text/") and not kind.endswith(("json", "xml")):
            raise ValueError(f"it is {kind}, and not text")
        text = reply.read(MOST_BYTES).decode(reply.headers.get_content_charset("utf-8"), errors="replace")
        note = "\n(The rest of this page was too long to read.)" if reply.read(1) else ""
    if "html" not in kind:
        return text + note, []
    page = Page()
    page.feed(text)
    page.close()
    lines = filter(None, map(str.strip, "".join(page.text).split("\n")))
    return "\n".join(lines) + note, [urljoin(reply.url, link) for link in page.links if not link.startswith("#")]


def try_to_fetch(url: str) -> tuple[str, list[str]] | None:
    try:
        return fetch(url)
    except (OSError, ValueError, LookupError, HTTPException) as error:
        print(f"{url} cannot be read: {error}", file=sys.stderr)
        return None


def read(url: str) -> None:
    text, links = try_to_fetch(url) or sys.exit(1)
    print(text, "\nLinks:", *dict.fromkeys(links), sep="\n")


def collect(inputs: str) -> None:
    documents = json.loads(Path(inputs, "input.json").read_bytes()).get("documents", {})
    texts = {"the document": documents} if isinstance(documents, str) else documents
    for file in Path(inputs).rglob("urls.json"):
        texts |= {url: page[0] for url in json.loads(file.read_bytes()) if (page := try_to_fetch(url))}
    if not texts:
        sys.exit("There is no source to read. Give documents, or list the sites in the Sandbox's network.allow.")
    for number, (name, text) in enumerate(texts.items(), 1):
        print(f"=== SOURCE {number}: {' '.join(name.split())}")
        # Indented, a line of one source cannot pass for the start of another.
        print(*(f" {line}" if line.startswith("===") else line for line in text.splitlines()), "", sep="\n")


def answer_and_sources(inputs: str) -> tuple[Any, dict[int, tuple[str, str]]]:
    """Each source's name and text, by its number."""
    parts = re.split(r"(?m)^=== SOURCE (\d+): (.*)\n", next(Path(inputs).rglob("sources.txt")).read_text())
    sources = {int(parts[at]): (parts[at + 1], parts[at + 2]) for at in range(1, len(parts), 3)}
    return json.loads(next(Path(inputs).rglob("answer.json")).read_bytes()), sources


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(PLAIN_MARKS).split())


def check(inputs: str) -> None:
    answer, sources = answer_and_sources(inputs)
    texts = {number: plain(text) for number, (_, text) in sources.items()}
    faults = ["The answer cites nothing. Add its claims."] if answer["answered"] and not answer["claims"] else []
    for claim in answer["claims"]:
        quotation = plain(claim["quote"])
        found = [number for number, text in texts.items() if quotation and quotation in text]
        if claim["source"] not in found:
            hint = f"It is in source {found[0]}." if found else "Copy one passage exactly, or drop the claim."
            faults.append(f'Source {claim["source"]} does not say "{quotation}". {hint}')
    if faults:
        sys.exit("\n".join(faults))
    print("Each quotation stands in its source.")


def report(inputs: str) -> None:
    answer, sources = answer_and_sources(inputs)
    question = json.loads(Path(inputs, "input.json").read_bytes())["question"]
    print(f"# {plain(question)}\n")
    if not answer["answered"]:
        print("**The sources do not settle this.**\n")
    print(f"{answer['answer']}\n\n## Evidence")
    for claim in answer["claims"]:
        print(f"\n{claim['claim']} [{claim['source']}]\n\n> {plain(claim['quote'])}")
    if answer["gaps"]:
        print(f"\n## Open points\n\n{answer['gaps']}")
    print("\n## Sources\n", *(f"{number}. {name}" for number, (name, _) in sources.items()), sep="\n")


if __name__ == "__main__":
    # The Sandbox's proxy is the only way to a site, wherever that is.
    os.environ["no_proxy"] = ""
    {"read": read, "collect": collect, "check": check, "report": report}[sys.argv[1]](sys.argv[2])
