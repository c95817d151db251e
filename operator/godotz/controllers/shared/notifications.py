"""Tells a team's chat or webhook that a run has ended or waits, or a Swarm is blocked. A crash may send one twice."""

import html

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.swarm import Notification
from godotz.api.values import Json
from godotz.clients.webhook import Webhook
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.parent_runs import is_trial
from godotz.errors import StalledError
from godotz.sandbox.allowlist import Destination
from godotz.trust.hosts import release, secret_values


def settings_of(run: SwarmRun, context: Context) -> Notification | None:
    """The Swarm's as they are now, since changing them starts no run."""
    if is_trial(run, context):
        return None
    if run.spec.inline and not context.policy.must_be_signed("Swarm"):
        return run.spec.inline.notify
    swarm = context.policy.in_force(Swarm, Ref("Swarm", run.namespace, run.spec.swarm))
    return swarm.spec.notify if swarm else None


def nearest_settings(run: SwarmRun, context: Context) -> Notification | None:
    """Its own, or else those of the nearest run above it, which waits for whatever this one waits for."""
    seen = {run.name}
    while (settings := settings_of(run, context)) is None and run.spec.parent and run.spec.parent not in seen:
        seen.add(run.spec.parent)
        parent = context.objects.get(SwarmRun, Ref("SwarmRun", run.namespace, run.spec.parent))
        if parent is None:
            break
        run = parent
    return settings


def webhook_in(secret: Json, field: str) -> Webhook:
    """The URL is itself a credential, so no error quotes it."""
    values = secret_values(secret)
    url = (values.get("url") or values.get("address") or b"").decode(errors="replace").strip()
    try:
        host = Destination.of_url(url).host
    except ValueError:
        host = ""
    if not (host and url.startswith(("https://", "http://")) and url.isprintable()):
        raise StalledError("InvalidSecret", f"{field}: {Ref.of(secret)} needs a key url with the webhook's address.")
    release(secret, host)
    return Webhook(url, host)


async def notify(settings: Notification, about: Ref, event: str, message: str, details: Json, context: Context) -> None:
    secret = await context.objects.required_secret(about.namespace, settings.webhook_secret_ref.name)
    webhook = webhook_in(secret, "notify")
    # Chats take <...> and @ for links and mentions, and a message may quote a model.
    text = html.escape(f"{about} {event}: {message}", quote=False).replace("@", "@\u200b")
    fields = {"version": 1, "text": text, "event": event, **about._asdict(), "message": message, **details}
    await webhook.post(webhook.payload(f"{about} {event}", message, fields))
