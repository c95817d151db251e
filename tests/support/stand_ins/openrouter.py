"""OpenRouter's catalogue on a `Site`, in the form that its OpenAPI document gives.

catalog = Catalog(site)
catalog.add("z-ai/glm-5.1", endpoint(prompt="0.000001"), endpoint(prompt="0.000003"))
"""

from urllib.parse import parse_qsl, urlencode

_ROOT = "/api/v1"


def endpoint(tag="some-cloud", context_length=200_000, max_completion_tokens=32_000, **pricing):
    """$1 and $2 for a million tokens, unless told. A price of None is left out."""
    pricing = {"prompt": "0.000001", "completion": "0.000002", "discount": 0} | pricing
    return {
        "name": f"{tag} | model",
        "provider_name": tag,
        "tag": tag,
        "context_length": context_length,
        "max_completion_tokens": max_completion_tokens,
        "max_prompt_tokens": None,
        "pricing": {name: price for name, price in pricing.items() if price is not None},
        "quantization": None,
        "status": 0,
        "supported_parameters": ["max_tokens", "tools"],
        "supports_implicit_caching": False,
    }


def row(id_, top, inputs=("text",), outputs=("text",), **fields):
    """As /models lists it, with the top provider's price and limits."""
    return {
        "id": id_,
        "canonical_slug": f"{id_.partition(':')[0]}-20260407",
        "name": id_,
        "created": 1775520000,
        "context_length": top["context_length"],
        "architecture": {"input_modalities": list(inputs), "output_modalities": list(outputs), "tokenizer": "Other"},
        "pricing": top["pricing"],
        "top_provider": {name: top[name] for name in ("context_length", "max_completion_tokens")},
        "per_request_limits": None,
        "supported_parameters": ["max_tokens", "reasoning", "tools"],
        "expiration_date": None,
        "links": {"details": f"{_ROOT}/models/{id_}/endpoints"},
    } | fields


class Catalog:
    def __init__(self, site):
        self.source = site.url + _ROOT
        self.hits = site.hits
        self.page_size = 500
        self.answers = {}
        """By the end of a path, what is answered in place of the catalogue."""
        self.rows = {}
        self._endpoints = {}
        site.pages = self

    def add(self, id_, *endpoints, top=None, **fields):
        """The first endpoint is the top provider's."""
        self.rows[id_] = row(id_, top or endpoints[0], **fields)
        self._endpoints[id_] = list(endpoints)

    def get(self, target, _default):
        path, _, query = target.partition("?")
        for end, answer in self.answers.items():
            if path.endswith(end):
                return answer
        if path == f"{_ROOT}/models":
            return self._page(dict(parse_qsl(query)))
        id_ = path.removeprefix(f"{_ROOT}/models/").removesuffix("/endpoints")
        if id_ not in self.rows:
            return 404, {"error": {"code": 404, "message": "Not Found"}}
        return {"data": {"id": id_, "name": id_, "endpoints": self._endpoints[id_]}}

    def _page(self, query):
        wanted = query.get("output_modalities", "text")
        rows = [each for each in self.rows.values() if wanted in ("all", *each["architecture"]["output_modalities"])]
        start = int(query.get("offset", 0))
        end = start + self.page_size
        following = f"{_ROOT}/models?{urlencode({'offset': end, 'limit': self.page_size})}" if end < len(rows) else None
        return {"data": rows[start:end], "total_count": len(rows), "links": {"next": following}}
