from dataclasses import replace

from godotz.routing.openrouter.entry import Entry
from godotz.routing.openrouter.listing import listing_of
from godotz.routing.price_list import bundled
from tests.support.stand_ins.openrouter import row

ID = "z-ai/glm-5.1"
MODEL = f"openrouter/{ID}"


def fetched(*endpoints, id_=ID, **fields):
    """The prices of an operator that has fetched that model."""
    entry = Entry(listing=listing_of(row(id_, endpoints[0], **fields), list(endpoints)))
    return replace(bundled(), open_router={id_: entry})
