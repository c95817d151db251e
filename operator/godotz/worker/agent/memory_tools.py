"""An agent's use of memory: the matches in its prompt, and the memory tools. A trial writes nothing that lasts."""

from godotz.api.values import Json, seconds
from godotz.errors import StalledError
from godotz.memory import recall
from godotz.memory.recall import Embedding, Match, Memo
from godotz.memory.vault import Draft
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Task
from godotz.swarm.run.records import Recalled
from godotz.tools.model import Answer
from godotz.worker.held_notes import Notes
from godotz.worker.run_context import Run

_LONGEST_QUERY = 4000
_TOP_WHEN_ASKED = 10
_NOTES_SHOWN = 3


class MemoryTools:
    def __init__(self, task: Task, run: Run, model: ModelClient) -> None:
        assert run.grant.memory
        self._task = task
        self._run = run
        self._model = model
        self._settings = run.grant.memory
        self._notes = Notes(task, run)
        self._source = f"{run.files.id.split('/')[1]}/{task.agent}"

    async def for_prompt(self, brief: str) -> str:
        """Kept with the run, since a retry must send the same prompt."""
        recalled = await self._run.files.recalled(self._task)
        if recalled is None:
            recalled = Recalled(
                text=_listed(await self._recall(brief, self._settings.top)) if self._settings.top else ""
            )
            await self._run.files.put_recalled(self._task, recalled)
        return recalled.text

    async def call(self, name: str, arguments: Json) -> Answer:
        try:
            return Answer(await self._answer(name, arguments))
        except StalledError as error:
            return Answer(error.message, is_error=True)

    async def _answer(self, name: str, arguments: Json) -> str:
        match name:
            case "memory_recall":
                return _listed(await self._recall(arguments["query"], _TOP_WHEN_ASKED)) or "Nothing matches."
            case "memory_remember":
                return await self._remember(arguments)
            case "vault_search":
                found = await self._notes.vault.search(arguments["query"], _NOTES_SHOWN)
                return "\n\n".join(f"{path}:\n{text}" for _, path, text in found) or "Nothing matches."
        draft = Draft(
            self._settings.project or "", arguments["topic"], arguments["title"], arguments["text"], self._source
        )
        return "Written." if self._run.grant.trial else f"Wrote {await self._notes.write(draft)}."

    async def _remember(self, arguments: Json) -> str:
        memo = Memo(
            key=arguments["key"],
            text=arguments["text"],
            importance=arguments.get("importance", 0.5),
            half_life_seconds=seconds(self._settings.half_life),
            source=self._source,
            embedding=await self._embedding(f"{arguments['key']}: {arguments['text']}"),
        )
        is_for_this_run = arguments.get("this_run_only") or self._run.grant.trial
        await (self._notes.of_run if is_for_this_run else self._notes.lasting).remember(memo)
        return "Remembered."

    async def _recall(self, query: str, top: int) -> list[Match]:
        held = {each.memo.key: each for shelf in self._notes.readable for each in await shelf.held()}
        embedding = await self._embedding(query) if held else None
        matches = recall.best(list(held.values()), query[:_LONGEST_QUERY], embedding, top, self._settings.min_relevance)
        if not self._run.grant.trial:
            await recall.refresh(matches)
        return matches

    async def _embedding(self, text: str) -> Embedding | None:
        model = self._settings.embedding_model
        vector = await self._model.embed(model, text[:_LONGEST_QUERY]) if model and text.strip() else None
        return Embedding(model=model, vector=vector) if model and vector else None


def _listed(matches: list[Match]) -> str:
    return "\n".join(f"- {held.memo.key} (relevance {relevance:.2f}): {held.memo.text}" for relevance, held in matches)
