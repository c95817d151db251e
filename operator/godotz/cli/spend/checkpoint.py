"""`omc ledger accept`. It writes in godotz-system, so only an administrator can."""

import asyncio

from godotz.api.values import dollars, timestamp
from godotz.audit import marks
from godotz.cli.output import say, table
from godotz.clients.kube import Kube
from godotz.errors import StalledError, UnavailableError
from godotz.ledger.checkpoints import LEDGER, Checkpoint
from godotz.routing.prices import to_usd

_TIMEOUT_SECONDS = 60


async def accept_checkpoint(kube: Kube, is_dry_run: bool) -> None:
    location = Checkpoint.location(LEDGER)
    stored = await kube.get(location)
    if not (stored and (checkpoint := Checkpoint.read(stored))):
        raise StalledError("NotFound", "There is no checkpoint, so the operator opens an empty ledger by itself.")
    keys = [
        (f"  {name.removeprefix('key:')}", dollars(to_usd(fields["life"])))
        for name, fields in checkpoint.totals.items()
        if name.startswith("key:")
    ]
    say(f"The checkpoint is of {timestamp(checkpoint.taken_at)}. Spend since then is not in it. In all time:")
    say(table(keys) or "  nothing")
    if is_dry_run:
        return
    await marks.replace(
        kube, stored, stored | {"data": checkpoint.model_copy(update={"is_accepted": True}).config_map_data()}
    )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while (found := Checkpoint.read(await kube.get(location))) and found.is_accepted:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
    except TimeoutError:
        message = "It is accepted, but the operator has not opened the ledger yet. Run `omc doctor`."
        raise UnavailableError("NoOperator", message) from None
    say("The ledger is open.")
