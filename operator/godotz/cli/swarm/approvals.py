"""`omc swarm approvals`, `approve` and `deny`."""

from dataclasses import dataclass, replace
from pathlib import Path

import typer

from godotz.api import SwarmRun
from godotz.api.swarmrun import Decision
from godotz.api.values import Json
from godotz.cli.output import Format, complain, has_terminal, say, say_json
from godotz.cli.swarm.call_view import laid_out
from godotz.cli.swarm.sign_off_view import Printer
from godotz.clients.kube import Kube
from godotz.common.binaries import ssh_keygen
from godotz.errors import GodotzError, StalledError, suggest
from godotz.runs import answers
from godotz.runs.answers import Verdict, Waiting
from godotz.runs.questions import Contents
from godotz.swarm.run.notes import how_to_answer
from godotz.swarm.run.sign_offs import SignedAnswer
from godotz.teams.stores import files_of
from godotz.trust import signing


@dataclass(frozen=True)
class SigningKey:
    path: Path
    asks_first: bool
    is_full: bool


async def _waiting(kube: Kube, namespace: str, name: str | None) -> list[Waiting]:
    """In the run or Swarm of that name and its children, or else in all."""
    runs = [SwarmRun.parse(raw) for raw in await kube.list("SwarmRun", namespace) if _is_running(raw)]
    chosen = [run for run in runs if name in (None, run.name, run.spec.swarm)]
    for parent in chosen:
        chosen += [run for run in runs if run.spec.parent == parent.name and run not in chosen]
    return [Waiting(run, each) for run in chosen for each in run.status.approvals or ()]


def _is_running(raw: Json) -> bool:
    return bool(raw["status"].get("phase") == "Running")


async def _arguments(waiting: Waiting, kube: Kube) -> str:
    if not waiting.stored_arguments:
        return waiting.approval.arguments
    async with files_of(waiting.run, kube) as files:
        return await waiting.arguments(files)


async def _contents(waiting: Waiting, kube: Kube) -> Contents:
    async with files_of(waiting.run, kube) as files:
        return await Contents.fetch(waiting.approval.request or "", files)


async def pending(kube: Kube, namespace: str, name: str | None, output: Format, *, is_full: bool) -> None:
    unanswered = [each for each in await _waiting(kube, namespace, name) if not each.is_answered]
    if output is Format.JSON:
        say_json([await _as_json(each, kube) for each in unanswered])
        return
    printer = Printer(is_full=is_full)
    for each in unanswered:
        approval = each.approval
        if approval.is_sign_off:
            await _show_sign_off(each, printer, kube)
        elif approval.question:
            _show_question(each, printer)
        else:
            _show_tool_call(each, await _arguments(each, kube), printer)
    key = " --key KEY" if any(each.approval.signed for each in unanswered) else ""
    advice = f"Answer with: omc swarm approve|deny ID -n {namespace}{key}"
    if not unanswered:
        say("No tool call waits for approval.\nNo sign-off waits either.")
    elif not all(each.approval.question for each in unanswered):
        say(advice)


async def _as_json(waiting: Waiting, kube: Kube) -> Json:
    approval = waiting.approval
    listed: Json = {"id": approval.id, "run": waiting.run.name, "agent": approval.agent, "tool": approval.tool}
    listed["arguments"] = await _arguments(waiting, kube)
    if approval.question:
        listed |= approval.model_dump(include={"question", "expires_at", "objection"})
    if approval.is_sign_off:
        listed |= approval.model_dump(include={"message", "signed", "expires_at", "objection", "request", "changes"})
        try:
            listed |= (await _contents(waiting, kube)).as_json()
        except GodotzError as error:
            listed["error"] = error.message
    return listed


def _show_tool_call(waiting: Waiting, arguments: str, printer: Printer) -> None:
    approval = waiting.approval
    heading = f"{approval.id}  {waiting.run.name}: {approval.agent} would call {approval.tool} with"
    is_session = any(each.harness for each in waiting.run.status.agents or () if each.id == approval.agent_id)
    if is_session and (lines := laid_out(arguments)):
        printer.laid_out_call(f"{heading}:", lines)
    else:
        printer.tool_call(f"{heading} {arguments}")


def _show_question(waiting: Waiting, printer: Printer) -> None:
    run, approval = waiting.run, waiting.approval
    heading = f"{approval.id}  {run.name}: {approval.agent} asks, and waits until {approval.expires_at}"
    printer.question(heading, approval.question or "")
    say(f"Answer with: {how_to_answer(approval, run)}")
    say(f"Decline with: omc swarm deny {approval.id} -n {run.namespace}\n")


async def _show_sign_off(waiting: Waiting, printer: Printer, kube: Kube) -> None:
    approval = waiting.approval
    printer.question(f"{waiting.heading}, until {approval.expires_at}", approval.message or "")
    try:
        printer.contents(await _contents(waiting, kube))
    except GodotzError as error:  # the others may still be answered
        say(f"Its inputs and its patch cannot be shown. {error.message}")
    if approval.objection:
        say(approval.objection)
    say()


async def decide(kube: Kube, namespace: str, ids: list[str], answer: Decision, key: SigningKey | None) -> bool:
    """False if the operator has not counted an answer."""
    chosen = await _chosen(kube, namespace, ids)
    for each in chosen:
        answers.check_form(each, answer, is_signed=key is not None)
    answer = answer.model_copy(update={"by": await kube.user_name()})
    printer = Printer(is_full=bool(key and key.is_full))
    # All before any is written, so that a signer who says no at a prompt has answered nothing.
    signed = {each.approval.id: await _signed(each, answer, key, printer, kube) for each in chosen if key}
    written: list[Waiting] = []
    verdicts: list[Verdict] = []
    for each in chosen:
        try:
            run = await answers.store(kube, each, answer, signed.get(each.approval.id))
        except StalledError as error:
            verdicts.append(_told(Verdict("NotCounted", error.message)))
            continue
        if each.approval.is_sign_off:
            written.append(Waiting(run, each.approval))
        else:
            _told(answers.counted(each, answer))
    runs = {each.run.name: each.run for each in written}
    seen = {name: await answers.once_seen(run, kube, answers.has_seen_answers) for name, run in runs.items()}
    verdicts += [_told(answers.verdict_on(each, answer, seen[each.run.name])) for each in written]
    return all(each.outcome != "NotCounted" for each in verdicts)


def _told(verdict: Verdict) -> Verdict:
    (complain if verdict.outcome == "NotCounted" else say)(verdict.message)
    return verdict


async def _chosen(kube: Kube, namespace: str, ids: list[str]) -> list[Waiting]:
    # Only the operator can tell whether a signed one's answer counts, so that answer blocks no other.
    waiting = {
        each.approval.id: each
        for each in await _waiting(kube, namespace, None)
        if each.approval.signed or not each.is_answered
    }
    for id_ in ids:
        if id_ not in waiting:
            hint = suggest(id_, waiting, "`omc swarm approvals` lists those that do.")
            message = f"No tool call or sign-off with the id '{id_}' waits in the namespace '{namespace}'; {hint}"
            raise StalledError("NotFound", message)
    return [waiting[id_] for id_ in dict.fromkeys(ids)]


async def _signed(waiting: Waiting, answer: Decision, key: SigningKey, printer: Printer, kube: Kube) -> SignedAnswer:
    """It signs what it has shown, so a forged status gets a signature that the operator does not accept."""
    contents = await _contents(waiting, kube)
    question = contents.question
    printer.question(waiting.heading, question.message)
    printer.contents(contents)
    # Only from an answer in which the operator has found a trusted signature, since anybody can write a reason.
    earlier = waiting.answer if waiting.needs_more_signers and waiting.run.is_ready else None
    if answer.reason is None and earlier and earlier.approve == answer.approve:
        answer = answer.model_copy(update={"reason": earlier.reason})  # so that all signatures cover the same
    verdict = "approval" if answer.approve else "denial"
    reason = f", with the reason {answer.reason!r}" if answer.reason else ""
    say(f"\nYou sign the {verdict} of this ({question.digest[:12]}){reason}.")
    if key.asks_first and has_terminal():
        typer.confirm("Sign?", abort=True)
    covered = SignedAnswer.to(waiting.run, waiting.approval.id, question, answer)
    signature = signing.sign(ssh_keygen(), key.path, covered.payload(), covered.namespace)
    return replace(covered, signatures=signature.armoured)
