"""`omc swarm say`, which answers an agent's question or instructs a coding agent."""

from godotz.api import SwarmRun
from godotz.api.swarmrun import Decision
from godotz.cli.output import say
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.errors import StalledError, suggest
from godotz.runs import answers, instructions
from godotz.runs.answers import Waiting
from godotz.swarm.run.notes import question_in_brief
from godotz.teams.stores import files_of

_MOST_CHOICES = 10


async def answer_or_instruct(
    kube: Kube,
    namespace: str,
    name: str,
    text: str,
    *,
    agent: str | None = None,
    question: str | None = None,
    is_instruction: bool = False,
) -> None:
    found = await runs.candidates(kube, namespace, name)
    run = runs.under_way(found) or runs.roots(found)[-1]
    children = [each for each in await runs.candidates(kube, namespace, None) if each.spec.parent]
    if not is_instruction and (waiting := question_meant(instructions.family_of(run, children), agent, question)):
        say((await answers.answer(kube, waiting, Decision(approve=True, answer=text))).message)
        return
    recipient = instructions.recipient_in(run, children, agent)
    say((await instructions.tell(kube, recipient, text, lambda it: files_of(it, kube))).message)


def question_meant(family: list[SwarmRun], agent: str | None, id_: str | None) -> Waiting | None:
    """None if the text is an instruction. It never guesses, since neither can be taken back."""
    if id_:
        return _with_id(id_, family)
    asked = [each for run in family for each in answers.waiting_in(run) if each.approval.question is not None]
    named = [each for each in asked if agent in (None, each.approval.agent, each.approval.agent_id)]
    if not named:
        if asked and not any(it.harness and it.id == agent for run in family for it in run.status.agents or ()):
            hint = suggest(agent or "", (each.approval.agent for each in asked))
            raise StalledError("NotFound", f"No agent '{agent}' has a question or a harness; {hint}")
        return None
    asking = {(each.run.name, each.approval.agent_id) for each in named}
    coders = [
        it.id
        for run in ([] if agent else family)
        for it in run.status.agents or ()
        if it.harness and it.phase == "Running" and (run.name, it.id) not in asking
    ]
    if not (named[1:] or coders):
        return named[0]
    choices = [
        f"--question {each.approval.id}  answers {each.approval.agent}: {question_in_brief(each.approval)}"
        for each in named[:_MOST_CHOICES]
    ]
    choices += [f"--agent {each} --instruct  instructs that coding agent" for each in coders[:_MOST_CHOICES]]
    if named[_MOST_CHOICES:]:
        choices.append("`omc swarm approvals` lists the other questions.")
    raise StalledError("Ambiguous", "\n  ".join(["Nothing was said, since several could be meant. Add one:", *choices]))


def _with_id(id_: str, family: list[SwarmRun]) -> Waiting:
    """A sign-off or a tool call too, whose answer is then refused with the way to give one."""
    waiting = {each.approval.id: each for run in family for each in answers.waiting_in(run)}
    if id_ not in waiting:
        hint = suggest(
            id_, waiting, "it may have had an answer, or expired. `omc swarm approvals` lists those that do."
        )
        raise StalledError("NotFound", f"No question with the id '{id_}' waits in {family[0].name}; {hint}")
    return waiting[id_]
