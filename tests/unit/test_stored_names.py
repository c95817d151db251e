"""Names that released versions have stored. Changing one makes an upgrade forget what is kept under it."""

import importlib
from types import SimpleNamespace

from godotz.api.base import Ref
from godotz.api.names import CALL, CONTEXT_ID, REQUEST, THREAD
from godotz.clients.object_store import Folder
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.shared.skill_contents import store_folder
from godotz.evolution.answers import CANDIDATE, Answer, Answers
from godotz.gateway.protocols.chat import Chat
from godotz.gateway.protocols.embeddings import Embeddings
from godotz.gateway.protocols.messages import Messages
from godotz.gateway.protocols.responses import Responses
from godotz.routing.openrouter.feed import OpenRouterFeed
from godotz.swarm.payloads import Task, ToolUse, Turn
from godotz.swarm.run.records import RemoteTask
from godotz.swarm.run.run_files import RunFiles
from godotz.trust.seal import Seal
from godotz.web.protocols.exposed import Exposed
from godotz.worker.agent.a2a_calls import record_name

RELEASED_PREFIXES = [
    "alert",
    "anchor",
    "audited",
    "checkpoint",
    "confirmed",
    "enforced",
    "enrolment",
    "fetched",
    "forge",
    "hook",
    "joined",
    "overlay",
    "pause",
    "pins",
    "proposed",
    "push",
    "registration",
    "review",
    "rollouts",
    "trigger",
    "verdict",
    "verified",
]


def test_state_configmaps_keep_their_released_names():
    importlib.import_module("godotz.controllers.main")  # which imports every kind of record

    names = [record.location(Ref("Swarm", "team", "job.v2")).name for record in StateRecord.__subclasses__()]

    assert sorted(names) == [f"{prefix}-swarm-job-v2-a5714269e18a1ccd" for prefix in RELEASED_PREFIXES]


async def test_remote_agents_task_keeps_its_place_in_a_runs_folder(tmp_path):
    store = Folder(tmp_path.as_uri())
    name = record_name(ToolUse(Turn(Task("only"), 2, 60), 1, None))

    await RunFiles(store, "team/job/uid").put_remote_task(name, RemoteTask(), Seal(b"k" * 32))

    assert await store.paths("runs") == ["runs/team/job/uid/remote/3f6316bcb0aaea41"]


def test_stored_replies_keep_the_prefix_that_was_hashed_with_their_request():
    assert Chat.replay_prefix == b""
    assert Embeddings.replay_prefix == b"OpenAIEmbeddings"
    assert Messages.replay_prefix == b"AnthropicMessages"
    assert Responses.replay_prefix == b"OpenAIResponses"


def test_runs_of_other_agents_keep_the_marks_by_which_a_repeated_call_finds_them():
    exposed = Exposed(SimpleNamespace(name="alice"), None, "team")
    marks = [each.removeprefix("godotz.ai/") for each in (CALL, REQUEST, THREAD, CONTEXT_ID)]

    assert marks == ["mcp-call", "mcp-request", "ag-ui-thread", "a2a-context"]
    assert exposed.label_for("job", {"b": 1, "a": "é"}) == "54390cc7d0a17236e1b55891e9f5e826"


async def test_openrouters_entries_keep_their_place_and_form(tmp_path):
    store = Folder(tmp_path.as_uri())
    listing = '{"pricing": {"rates": [{"input": 1, "output": 2}], "request": 3}, "providers": 4}'
    await store.put("prices/openrouter.json", b'{"version": 1, "entries": {"a/b": {"listing": %s}}}' % listing.encode())

    entries = await OpenRouterFeed(store).entries()

    assert (entries["a/b"].listing.pricing.request, entries["a/b"].listing.providers) == (3, 4)


async def test_trials_answer_keeps_its_place(tmp_path):
    store = Folder(tmp_path.as_uri())

    await Answers(store, Ref("Mutation", "team", "try")).put(Answer(swarm="job", case=3, variant=CANDIDATE))

    assert await store.paths("trials") == ["trials/team/try/job/3.candidate.json"]


def test_skills_files_keep_their_folder():
    assert store_folder(Ref("Skill", "team", "style")) == "skills/team/style"
