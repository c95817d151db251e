"""What a Mutation's trials have answered to one case, without the change and with it."""

from typing import Literal

from godotz.api.base import Ref
from godotz.evolution.answers import CANDIDATE, INCUMBENT, Answers
from godotz.web.caller import Caller
from godotz.web.views import View


class TrialAnswer(View):
    variant: Literal["incumbent", "candidate"]
    score: float | None
    cost_usd: float
    seconds: float
    failure: str | None
    output: str
    patch: str
    check: str
    """What the case's command has printed."""


async def answers_to(caller: Caller, mutation: Ref, swarm: str, case: int) -> list[TrialAnswer]:
    async with caller.data.store(mutation.namespace) as store:
        found = [await Answers(store, mutation).read(swarm, case, variant) for variant in (INCUMBENT, CANDIDATE)]
    return [
        TrialAnswer(
            **each.model_dump(include=set(TrialAnswer.model_fields)),
            failure=None if each.reason == "Succeeded" and each.output else f"{each.reason}: {each.message}",
        )
        for each in found
        if each
    ]
