"""What agents have asked with `ask_user`, in the folder that `run_files` describes.

questions/<agent>/<item>/<approval>   sealed. All rounds, retries and attempts on one item share the folder, and so
                                      its limit and its answers.
"""

from datetime import datetime, timedelta

from godotz.api.values import short_hash
from godotz.common.versioned import Versioned
from godotz.swarm.payloads import Task
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.run_files import RunFiles
from godotz.trust.seal import Seal

# A question from a Friday night is still open on Monday.
ANSWER_WITHIN = timedelta(days=3)


class AskedQuestion(Versioned):
    id: str
    task: Task
    """The first that has asked it."""
    text: str
    at: datetime

    def expiry(self, pauses: PauseLog) -> datetime:
        return self.at + ANSWER_WITHIN + pauses.time_after(self.at)


class QuestionFiles(RunFiles):
    def question_id(self, task: Task, text: str) -> str:
        return short_hash([self.id, _folder(task), text], 16)

    async def question(self, task: Task, approval: str, seal: Seal) -> AskedQuestion | None:
        return await self._unseal(AskedQuestion, f"{_folder(task)}/{approval}", seal)

    async def questions(self, task: Task, seal: Seal) -> list[AskedQuestion]:
        """Oldest first."""
        paths = await self._store.paths(f"{self._root}/{_folder(task)}")
        found = [await self.question(task, path.rpartition("/")[2], seal) for path in paths]
        return sorted(filter(None, found), key=lambda each: (each.at, each.id))

    async def put_question(self, question: AskedQuestion, seal: Seal) -> None:
        await self._seal(f"{_folder(question.task)}/{question.id}", question, seal)


def _folder(task: Task) -> str:
    """A new plan has other items under the same numbers."""
    return f"questions/{task.agent}/{'all' if task.item is None else f'{task.since}.{task.item}'}"
