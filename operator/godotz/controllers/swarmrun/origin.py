"""Adds to a run's result what it has started from, so that it can become an evaluation's case."""

import json

from godotz.controllers.runtime.context import Context
from godotz.swarm.run.records import Origin, Result
from godotz.swarm.run.run_files import RunFiles


async def with_origin(result: Result, files: RunFiles, context: Context) -> Result:
    grant = await files.grant(context.seal)
    if grant is None or grant.trial:
        return result
    digest = await files.put_file(grant.redact(json.dumps(grant.input))) if grant.input else None
    commits = {"commit": grant.workspace.commit, "base_commit": grant.workspace.base_commit} if grant.workspace else {}
    return result.model_copy(update={"origin": Origin(input=digest, **commits)})
