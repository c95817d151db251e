"""What an orchestrator is told of its specialists. The same task and grant always give the same."""

import json

from godotz.api.values import Json
from godotz.memory.words import Texts
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.run.takers import Taker

MOST_SHOWN = 7
TITLE = "Specialists who can take your work items"

_LONGEST_TASK = 200_000
# A prompt is the same for every task, and may name every trade.
_PROMPT_SHARE = 0.25
# So that the record also decides among those that share no word with the task.
_LEAST_RELEVANCE = 0.05
# Everyone starts with these successes, so a newcomer ranks by relevance alone, and one failure is not the end.
_PRIOR_SUCCESSES = 3
_FIELDS = """In a JSON list of work items, an item is an object that describes its work, and may have these fields:
"agent": the name of the one specialist who is to do it.
"id": a name for the item.
"dependsOn": the ids of the items whose results it needs, whoever does them.
"priority": a number. Higher goes first. The default is 0.
"files": a list of the paths, folders or globs that it will change. Items whose files overlap run in turn."""
_STARTS_AFTER = 'A specialist with "startsAfter" waits for all work of those, so their items cannot depend on its own.'


def specialists_among(takers: tuple[Taker, ...]) -> list[Taker]:
    return [taker for taker in takers if taker.description]


def descriptions_of(specialists: list[Taker]) -> Texts:
    return Texts([f"{each.id} {each.description}" for each in specialists])


def shown(takers: tuple[Taker, ...], task: str, prompt: str) -> list[Json]:
    """In the order of the Swarm, so that a prompt changes only when the choice does."""
    specialists = specialists_among(takers)
    if len(specialists) > MOST_SHOWN:
        descriptions = descriptions_of(specialists)
        by_task, by_prompt = (descriptions.likeness(text[:_LONGEST_TASK]) for text in (task, prompt))
        scores = [
            (by_task[place] + _PROMPT_SHARE * by_prompt[place] + _LEAST_RELEVANCE) * _weight(each)
            for place, each in enumerate(specialists)
        ]
        best = sorted(range(len(specialists)), key=lambda place: (-scores[place], specialists[place].tried))
        specialists = [specialists[place] for place in sorted(best[:MOST_SHOWN])]
    ids = {each.id for each in specialists}
    return [
        {"agent": each.id, "description": each.description}
        | ({"startsAfter": earlier} if (earlier := [id_ for id_ in each.starts_after if id_ in ids]) else {})
        for each in specialists
    ]


def _weight(taker: Taker) -> float:
    return (taker.accepted + _PRIOR_SUCCESSES) / (taker.tried + _PRIOR_SUCCESSES)


def sections(specialists: list[Json]) -> list[Section]:
    """One line each, so that a description cannot pose as another specialist's."""
    lines = "\n".join(json.dumps(each, ensure_ascii=False) for each in specialists)
    notes = [_STARTS_AFTER] if any("startsAfter" in each for each in specialists) else []
    return [Section.brief(TITLE, "\n\n".join([lines, _FIELDS, *notes]))] if specialists else []
