"""`omc alert`."""

import asyncio
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from godotz.api import Alert
from godotz.api.base import Ref
from godotz.api.names import DEFAULT_NAMESPACE, TEST
from godotz.cli.connection import with_cluster
from godotz.cli.output import NamespaceOption, say
from godotz.errors import StalledError, UnavailableError, suggest

if TYPE_CHECKING:
    from godotz.clients.kube import Kube

commands = typer.Typer()
alert = typer.Typer(help="Try an Alert's webhook.", no_args_is_help=True)
commands.add_typer(alert, name="alert")

_POLL_SECONDS = 0.2


@alert.command("test")
def try_webhook(
    name: Annotated[str, typer.Argument(help="The Alert.")],
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    timeout: Annotated[float, typer.Option(min=1, help="How many seconds to wait for the webhook.")] = 15,
) -> None:
    """Have the operator send a test message, and wait until the webhook has accepted it."""
    ref = Ref("Alert", namespace, name)
    with_cluster(lambda kube: _send_test(kube, ref, timeout))
    say(f"The webhook of {ref} has accepted a test message.")


async def _send_test(kube: "Kube", ref: Ref, seconds: float) -> None:
    found = await _get(kube, ref)
    asked = uuid.uuid4().hex
    await kube.merge(ref, {"metadata": {"annotations": {TEST: asked}}})
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while (found := await _get(kube, ref)).status.tested != asked:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            return
    cause = "The webhook or the operator is slow or away. Run: omc doctor" if found.is_ready else found.status.summary
    raise UnavailableError("WebhookUnavailable", f"{ref} has not sent the test message yet. {cause}")


async def _get(kube: "Kube", ref: Ref) -> Alert:
    if raw := await kube.get(ref):
        return Alert.parse(raw)
    names = [each["metadata"]["name"] for each in await kube.list("Alert", ref.namespace)]
    raise StalledError(
        "NotFound", f"There is no {ref}; {suggest(ref.name, names, 'apply it, or name its namespace with -n')}"
    )
