"""A real OpenID Connect issuer."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

from godotz.common.binaries import NODE
from tests.support.coding_agents.programs import npm_packages
from tests.support.servers import is_open, quiet_port, running

HERE = Path(__file__).parent


@contextmanager
def issuer(certificate, clients):
    """Yields its URL. Each client is its metadata, as in RFC 7591."""
    port, packages = quiet_port(), npm_packages("oidc-issuer", HERE)
    clients = [each | {"grant_types": ["authorization_code", "refresh_token"]} for each in clients]
    command = [NODE.install() / "node", HERE / "issuer.mjs", packages, certificate, port, json.dumps(clients)]
    with running(command, lambda: is_open(port)):
        yield f"https://127.0.0.1:{port}"


def answer_its_pages(browser, url, name):
    """Signs in and consents. Returns the address that the issuer then sends the browser to."""
    origin = url[: url.index("/", len("https://"))]
    while url.startswith(origin):
        response = browser.get(url)
        if not response.is_redirect:
            prompt = re.search(r'name="prompt" value="(\w+)"', response.raise_for_status().text)[1]
            response = browser.post(url, data={"prompt": prompt, "login": name, "password": "any"})
        url = str(response.next_request.url)
    return url
