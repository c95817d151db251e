"""A Sandbox has no outside state: being verified is all that it takes to be in force."""

from godotz.api import Sandbox
from godotz.controllers.world import Controller, Ready, World


async def reconcile(sandbox: Sandbox, world: World) -> Ready:
    return Ready("Verified", f"Serial {sandbox.status.serial}, signed by {', '.join(sandbox.status.signers or ())}.")


CONTROLLER = Controller(Sandbox, reconcile)
