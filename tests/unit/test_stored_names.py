"""Names that released versions have stored. Changing one makes an upgrade forget what is kept under it."""

import importlib

from godotz.api.base import Ref
from godotz.clients.state_configmaps import StateRecord
from godotz.gateway.protocols.chat import Chat
from godotz.gateway.protocols.embeddings import Embeddings
from godotz.gateway.protocols.messages import Messages
from godotz.gateway.protocols.responses import Responses

RELEASED_PREFIXES = [
    "alert",
    "anchor",
    "audited",
    "checkpoint",
    "confirmed",
    "enforced",
    "enrolment",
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


def test_stored_replies_keep_the_prefix_that_was_hashed_with_their_request():
    assert Chat.replay_prefix == b""
    assert Embeddings.replay_prefix == b"OpenAIEmbeddings"
    assert Messages.replay_prefix == b"AnthropicMessages"
    assert Responses.replay_prefix == b"OpenAIResponses"
