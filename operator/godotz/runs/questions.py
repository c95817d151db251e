"""All that a sign-off shows, read from the run's files."""

from dataclasses import dataclass
from typing import Self

from godotz.api.values import Json
from godotz.common.parallel import in_parallel
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.sign_offs import Question


@dataclass(frozen=True)
class Contents:
    question: Question
    by_digest: dict[str, bytes]

    @classmethod
    async def fetch(cls, request: str, files: RunFiles) -> Self:
        """Each file is hashed as it is read, so the question's digest stands for these very bytes."""
        question = Question.load(await files.file(request))
        digests = list({digest for _, digest in question.inputs} | set(filter(None, [question.changes])))
        contents = await in_parallel([files.file(digest) for digest in digests])
        return cls(question, dict(zip(digests, contents, strict=True)))

    def as_json(self) -> Json:
        def text(digest: str) -> str:
            return self.by_digest[digest].decode(errors="backslashreplace")

        inputs = [{"title": title, "digest": digest, "text": text(digest)} for title, digest in self.question.inputs]
        return {"inputs": inputs, "patch": text(self.question.changes) if self.question.changes else None}
