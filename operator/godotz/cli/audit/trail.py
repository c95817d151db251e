"""What the `omc audit` commands read and show. Without the database's URL, a team asks the operator for its own."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import Json, dollars, timestamp
from godotz.audit.entries import TRAIL, Anchor, Entry, Filter
from godotz.audit.events import Event
from godotz.audit.trail import Trail
from godotz.cli.connection import adopt_embedded_stack, glance, with_cluster
from godotz.cli.output import Format, complain, one_line, show, table
from godotz.clients.kube import Kube
from godotz.common.extras import Extra
from godotz.common.settings import Setting
from godotz.errors import GodotzError, StalledError, count
from godotz.local import cached_extras


def listing(wanted: Filter, with_earlier: bool, output: Format) -> None:
    entries = find(wanted, with_earlier)
    rows = [
        (
            seq,
            timestamp(it.at),
            it.namespace or "-",
            it.run or "-",
            it.kind,
            one_line(it.actor) or "-",
            one_line(f"{it.subject} {it.details.get('url', '') if it.kind in ('trigger', 'pull-request') else ''}"),
            it.outcome,
        )
        for seq, _, it in entries
    ]
    heading = ("SEQ", "TIME", "NAMESPACE", "RUN", "KIND", "ACTOR", "SUBJECT", "OUTCOME")
    show(output, list(map(_as_json, entries)), table([heading, *rows]) if rows else "No entry matches.")


def story(run: str, namespace: str, with_earlier: bool, output: Format) -> None:
    found = find(Filter(namespace=namespace, run=run), with_earlier)
    # A result only sums up what the other entries tell.
    entries = sorted((entry for entry in found if entry.event.kind != "result"), key=lambda entry: entry.event.at)
    if not entries:
        raise StalledError(
            "NotFound", f"The trail has no run '{run}' in '{namespace}'. `omc audit --kind run` lists them."
        )
    calls = [entry.event.details["costUSD"] for entry in entries if entry.event.kind == "model"]
    total = f"{count(len(calls), 'model call')} cost {dollars(sum(calls))}."
    show(output, list(map(_as_json, entries)), "\n".join([*(_told(entry.event) for entry in entries), total]))


def verify(output: Format) -> None:
    trail = direct()
    if trail is None:
        raise StalledError("NotConfigured", f"Verifying takes the whole trail. Set {Setting.DATABASE_URL}.")
    try:
        anchor = Anchor.read(with_cluster(lambda kube: kube.get(Anchor.location(TRAIL))))
    except GodotzError:
        anchor = None
    if anchor is None:
        complain("warning: the cluster's copy of the last hash is not at hand, so a cut or a rewrite would not show.")
    length, head = trail.verify(anchor)
    facts = {"entries": length, "head": head, "anchoredAt": anchor.seq if anchor else None}
    show(output, facts, f"The chain of {length:,} entries holds. It ends in {head or 'nothing'}.")


def direct() -> Trail | None:
    with suppress(StalledError):  # the trail can be read while the stack is down
        adopt_embedded_stack()
    if not Setting.DATABASE_URL.is_set:
        return None
    cached_extras.adopt(Extra.POSTGRES)
    trail = Trail(Setting.DATABASE_URL.require())
    url = trail.engine.url
    if url.drivername == "sqlite" and not Path(url.database or "").is_file():
        raise StalledError("NotFound", f"There is no audit trail at {url.database}. Check {Setting.DATABASE_URL}.")
    return trail


def audit_since(namespace: str | None) -> datetime | None:
    """Whoever has the database may read all of it, so without a cluster or a store nothing is left out."""
    if not (namespace and Setting.STORE_URL.is_set):
        return None
    from godotz.clients.object_store import open_store
    from godotz.memory import incarnations

    found = glance(lambda kube: incarnations.resolve(kube, open_store(Setting.STORE_URL.require()), namespace))
    return found.audit_since if found else None


def find(wanted: Filter, with_earlier: bool = False) -> list[Entry]:
    if trail := direct():
        return trail.find(wanted, None if with_earlier else audit_since(wanted.namespace))
    if with_earlier:
        raise StalledError("NotConfigured", f"--earlier takes the whole trail. Set {Setting.DATABASE_URL}.")
    from godotz.teams.stores import served

    async def ask(kube: Kube) -> list[Entry]:
        namespace = wanted.namespace or DEFAULT_NAMESPACE
        async with served(namespace, kube, Setting.DATABASE_URL) as operator:
            return await operator.audit(wanted.model_copy(update={"namespace": namespace}))

    return with_cluster(ask)


def find_everywhere(wanted: Filter) -> list[Entry]:
    """The operator serves one namespace at a time, so without the database it asks for each that has a Swarm."""
    if trail := direct():
        return trail.find(wanted)
    found = []
    for namespace in sorted({raw["metadata"]["namespace"] for raw in with_cluster(lambda kube: kube.list("Swarm"))}):
        try:
            found += find(wanted.model_copy(update={"namespace": namespace}))
        except StalledError as error:
            complain(f"warning: the namespace '{namespace}' is left out. {error.message}")
    return found


def _as_json(entry: Entry) -> Json:
    return {"seq": entry.seq, "hash": entry.hash, "run": entry.event.run, **entry.event.model_dump(mode="json")}


def _told(event: Event) -> str:
    details = event.details
    took = f"{event.seconds:.1f} s"
    lead = f"{timestamp(event.at)} {'  ' * (len(event.lineage) - 1)}"
    if event.kind == "model":
        tokens = f"{details['inputTokens']:,} in, {details['outputTokens']:,} out"
        figures = f"{tokens}, {dollars(details['costUSD'])}, {took}"
        return f"{lead}{event.actor} asked {event.subject}: {event.outcome}, {figures}"
    if event.kind == "tool":
        where = f" in sandbox {details['sandboxId']}" if details["sandboxId"] else ""
        quoted = _quoted(">", details["arguments"]) + _quoted("|", details["result"])
        return "\n".join(
            [f"{lead}{event.actor} called {one_line(event.subject)}{where}: {event.outcome}, {took}", *quoted]
        )
    if event.kind == "message":
        verb, mark = ("was prompted", ">") if event.subject == "prompt" else ("said", "|")
        return "\n".join([f"{lead}{event.actor} {verb}", *_quoted(mark, details["text"])])
    if event.kind == "instruction":
        heading = f"{event.actor or 'Somebody'} told {details['agent']}: {event.outcome}. {details.get('message', '')}"
        return "\n".join([lead + one_line(heading), *_quoted(">", details["text"])])
    if event.kind == "approval":
        who = f", {'signed' if details.get('signed') else 'answered'} by {event.actor}" if event.actor else ""
        said = " ".join(filter(None, [details.get("message"), details.get("reason")]))
        asked = _quoted("|", details.get("question", "")) + _quoted(">", details.get("answer") or "")
        return "\n".join([lead + one_line(f"{event.subject} {event.outcome}{who}. {said}"), *asked])
    who = f" by {one_line(event.actor)}" if details.get("vouchedBy", "Nobody") != "Nobody" else ""
    return f"{lead}{event.subject} {event.outcome}{who}. {one_line(details.get('message', ''))}".rstrip()


def _quoted(mark: str, text: str) -> list[str]:
    return [f"  {mark} {line}" for line in text.splitlines()]
