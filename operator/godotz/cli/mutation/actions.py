"""What the `omc mutation` commands do in the cluster."""

import asyncio
import difflib
from collections.abc import Callable
from pathlib import Path

import typer

from godotz.api import KINDS, Mutation
from godotz.api.base import Ref
from godotz.api.evaluation import case_label
from godotz.api.mutation import Report
from godotz.api.names import API_VERSION, SIGNATURES
from godotz.api.values import Json, dollars
from godotz.audit import marks
from godotz.cli.output import Format, complain, has_terminal, say, show, table
from godotz.cli.trust import trust_root
from godotz.clients.kube import Kube
from godotz.common.binaries import ssh_keygen
from godotz.errors import StalledError, UnavailableError, suggest
from godotz.evolution.answers import KEPT_FOR, Answer, Answers
from godotz.evolution.approval import Approval
from godotz.files.documents import Text, Unreadable, parse
from godotz.trust import signing

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 30


def target_of(text: str) -> Json:
    kind, _, name = text.rpartition("/")
    return {
        "kind": {each.lower(): each for each in (*KINDS, "ConfigMap")}.get(kind.lower() or "swarm", kind),
        "name": name,
    }


def patch_of(text: str) -> Json:
    try:
        documents = parse(Text.decode(Path(text[1:]).read_bytes()).content if text.startswith("@") else text)
    except Unreadable as error:
        raise typer.BadParameter(f"line {error.line}: {error.message}", param_hint="--patch") from None
    if faults := [fault for each in documents for fault in each.faults]:
        raise typer.BadParameter("line {}: {}".format(*faults[0]), param_hint="--patch")
    mappings = [each.root.data() for each in documents]
    if len(mappings) != 1 or not isinstance(mappings[0], dict):
        raise typer.BadParameter(
            "give one mapping, such as {agents: [{id: writer, prompt: ...}]}", param_hint="--patch"
        )
    return mappings[0]


async def propose(kube: Kube, namespace: str, name: str | None, spec: Json, wait: bool) -> bool:
    metadata = {"name": name} if name else {"generateName": f"{spec['target']['name'][:50]}-"}
    manifest = {"apiVersion": API_VERSION, "kind": "Mutation", "metadata": metadata | {"namespace": namespace}}
    ref = Ref.of(await kube.create(manifest | {"spec": spec}))
    if not wait:
        say(ref.name)
        return True
    complain(f"Verifying {ref.name}.")
    mutation = await _until(kube, ref, lambda it: it.is_ready or it.status.holds("Stalled"), None)
    say(_text(mutation))
    return mutation.status.phase in ("AwaitingApproval", "Promoted", "Merged")


async def diff(kube: Kube, ref: Ref, output: Format) -> None:
    mutation = await _until(kube, ref, lambda _: True)
    show(output, {"name": ref.name, **mutation.spec.as_written(), **mutation.status.as_written()}, _text(mutation))


async def answers(kube: Kube, ref: Ref) -> list[Answer]:
    from godotz.teams.stores import store_of

    if await kube.get(ref) is None:
        raise await _missing(kube, ref)
    async with store_of(ref.namespace, kube) as store:
        kept = await Answers(store, ref).all()
    if not kept:
        cause = f"None of its trials has ended, or the last one ended more than {KEPT_FOR.days} days ago."
        raise StalledError("NotFound", f"There are no answers of {ref}. {cause}")
    return kept


async def approve(kube: Kube, ref: Ref, key: Path, *, ask: bool) -> None:
    """It signs what it has shown, so a forged status gets an approval that the operator does not accept."""
    mutation = await _until(kube, ref, lambda _: True)
    status = mutation.status
    if not (status.phase == "AwaitingApproval" and status.base_digest and status.report):
        raise StalledError(
            "NotAwaitingApproval", f"{ref} is {status.phase or 'new'}, and waits for no approval. {status.summary}"
        )
    domain = status.trust_domain or (await trust_root.fetch(kube)).domain  # which a team may not read
    approval = Approval.to(mutation, status.base_digest, status.report)
    say(_text(mutation))
    if ask and has_terminal():
        typer.confirm(f"Approve for the domain '{domain}'?", abort=True)
    signature = signing.sign(ssh_keygen(), key, approval.payload(domain), approval.namespace)
    kept = [each for each in approval.intact(domain) if each.key != signature.key]
    await kube.merge(
        ref, {"metadata": {"annotations": {SIGNATURES: "".join(each.armoured for each in (*kept, signature))}}}
    )
    try:
        mutation = await _until(kube, ref, lambda it: it.status != status, 5)
    except UnavailableError:
        say("Signed, and the operator has not accepted it so far.")
        raise typer.Exit(1) from None
    say(f"\nSigned. {mutation.status.phase}: {mutation.status.summary}")


async def rollback(kube: Kube, ref: Ref) -> None:
    if await kube.get(ref) is None:
        raise await _missing(kube, ref)
    await marks.merge(kube, ref, {"spec": {"rollback": True}})
    say((await _until(kube, ref, lambda it: it.status.phase == "RolledBack")).status.summary)


async def _until(
    kube: Kube, ref: Ref, holds: Callable[[Mutation], bool], seconds: float | None = _ANSWER_SECONDS
) -> Mutation:
    try:
        async with asyncio.timeout(seconds):
            while raw := await kube.get(ref):
                mutation = Mutation.parse(raw)
                if mutation.is_current and holds(mutation):
                    return mutation
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise UnavailableError("NoOperator", f"The operator has not got to {ref}. Run: omc doctor") from None
    raise await _missing(kube, ref)


async def _missing(kube: Kube, ref: Ref) -> StalledError:
    names = [Ref.of(each).name for each in await kube.list("Mutation", ref.namespace)]
    return StalledError(
        "NotFound", f"There is no {ref}; {suggest(ref.name, names, '`kubectl get mutations` lists them.')}"
    )


def _text(mutation: Mutation) -> str:
    spec = mutation.spec
    status = mutation.status
    parts = [f"{mutation.name}, on {spec.target.kind} {spec.target.name}: {status.phase}\n{status.summary}"]
    # Each line is marked, so that a proposer's words cannot pose as the report.
    parts += (
        ["\n".join(["The proposer says:", *(f"> {line}" for line in spec.rationale.splitlines())])]
        if spec.rationale
        else []
    )
    return "\n\n".join(parts + (_report(status.report) if status.report else []))


def _report(report: Report) -> list[str]:
    parts = [
        "\n".join(
            difflib.unified_diff(each.before.split("\n"), each.after.split("\n"), each.field, each.field, lineterm="")
        )
        for each in report.changes
    ]
    rows = [
        (
            it.swarm,
            case_label(it.case, it.name),
            "yes" if it.held_out else "no",
            f"{it.incumbent:g}",
            f"{it.candidate:g}",
        )
        for it in report.cases
    ]
    parts += [table([("SWARM", "CASE", "HELD OUT", "BEFORE", "AFTER"), *rows])] if rows else []
    gain = "Unmeasured" if report.gain is None else f"Gain {report.gain:+.3f}, with confidence {report.confidence}"
    gain += f", corrected for its rivals {', '.join(report.rivals)}" if report.rivals else ""
    return [*parts, f"{gain}. The verification cost {dollars(report.cost_usd)}."]
