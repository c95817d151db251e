"""`omc swarm say`."""

from godotz.cli.output import say
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.runs import instructions
from godotz.teams.stores import files_of


async def instruct(kube: Kube, namespace: str, name: str, agent: str | None, text: str) -> None:
    found = await runs.candidates(kube, namespace, name)
    run = runs.under_way(found) or runs.roots(found)[-1]
    children = [each for each in await runs.candidates(kube, namespace, None) if each.spec.parent]
    recipient = instructions.recipient_in(run, children, agent)
    say((await instructions.tell(kube, recipient, text, lambda it: files_of(it, kube))).message)
