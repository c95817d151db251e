"""What a trial has answered. A Mutation's answers outlast its trials, in the object store:

trials/<namespace>/<mutation>/<swarm>/<case>.<incumbent|candidate>.json
"""

from datetime import timedelta
from typing import Self

from godotz.api.base import Ref
from godotz.api.evaluation import case_label
from godotz.clients.object_store import Store
from godotz.common.parallel import in_parallel
from godotz.common.versioned import FrozenModel, Versioned
from godotz.swarm.run.records import Result, ToolCallRecord
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec.evaluation import SCORER

KEPT_FOR = timedelta(days=30)
INCUMBENT, CANDIDATE = "incumbent", "candidate"
_LONGEST_TEXT = 32_000


class Outcome(FrozenModel):
    score: float | None = None
    """None if the run says nothing about the Swarm's quality."""
    cost_usd: float = 0
    seconds: float = 0
    reason: str = ""
    message: str = ""
    output: str = ""
    """Of the scored agent."""
    patch: str = ""
    check: str = ""
    """What a cmd scorer has printed."""


class Answer(Outcome, Versioned):
    swarm: str
    case: int
    name: str | None = None
    held_out: bool = False
    variant: str

    @classmethod
    def of(cls, outcome: Outcome, **about: object) -> Self:
        """With its texts cut to a length that is worth keeping."""
        texts = {field: _cut(getattr(outcome, field)) for field in ("output", "patch", "check")}
        return cls.model_validate(outcome.model_dump() | texts | about)

    @property
    def label(self) -> str:
        return case_label(self.case, self.name)

    def withheld(self) -> Self:
        """For wherever a proposer might read it. Even a failure's message may quote the case."""
        return (
            self.model_copy(update=dict.fromkeys(("output", "patch", "check", "message"), ""))
            if self.held_out
            else self
        )


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({len(text):,} characters in all)"


async def outcome_of(result: Result, files: RunFiles, agent: str) -> Outcome:
    outputs = [await output_text(each.outputs, files) for each in await files.finished(agent)]
    checks = await files.unread(ToolCallRecord, f"uses/{SCORER}", set())
    # The agent may have been skipped, or have failed, in a run that has succeeded.
    own = [each.message for each in result.agents if each.id == agent and each.message]
    return Outcome(
        score=result.score,
        cost_usd=result.cost_usd,
        seconds=(result.finished_at - (result.started_at or result.finished_at)).total_seconds(),
        reason=result.reason,
        message=own[0] if own and result.phase == "Succeeded" else result.message,
        output="\n".join(outputs),
        patch=await files.text(result.changes) if result.changes else "",
        check=await files.text(checks[-1].result) if checks else "",
    )


async def output_text(outputs: dict[str, str], files: RunFiles) -> str:
    """The first, which is the one that is scored."""
    return await files.text(next(iter(outputs.values()))) if outputs else ""


class Answers:
    """Of one Mutation's last verification."""

    def __init__(self, store: Store, mutation: Ref) -> None:
        self._store = store
        self._root = f"trials/{mutation.namespace}/{mutation.name}"

    async def read(self, swarm: str, case: int, variant: str) -> Answer | None:
        content = await self._store.get(self._path(swarm, case, variant))
        return None if content is None else Answer.load(content)

    async def all(self) -> list[Answer]:
        """By case, with the incumbent's first."""
        contents = await in_parallel(list(map(self._store.get, await self._store.paths(self._root))))
        answers = (Answer.load(content) for content in contents if content is not None)
        return sorted(answers, key=lambda each: (each.swarm, each.case, each.variant != INCUMBENT))

    async def put(self, answer: Answer) -> None:
        await self._store.put(self._path(answer.swarm, answer.case, answer.variant), answer.dump().encode())

    async def delete(self) -> None:
        await self._store.delete(self._root)

    def _path(self, swarm: str, case: int, variant: str) -> str:
        return f"{self._root}/{swarm}/{case}.{variant}.json"
