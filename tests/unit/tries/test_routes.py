"""What an escalated try is given of its route."""

from godotz.api.swarm import SwarmSpec
from godotz.routing.price_list import bundled
from godotz.swarm.payloads import Task
from godotz.swarm.run.compile import freeze
from godotz.worker.run_context import Run
from godotz.worker.session.launching import settings_for
from tests.support.in_process.grants import grant_for
from tests.unit.test_family_rule import route


def test_harness_gets_the_model_the_protocol_and_the_window_of_the_route_that_it_runs_on():
    spec = SwarmSpec.parse({"agents": [{"id": "coder", "harness": "opencode", "escalate": "omp/strong"}]})
    price = {"inputPerMTok": 1, "outputPerMTok": 2}
    cheap = route("cheap", "openai/glm-5.1", contextTokens=8000, protocols=["chat"], price=price)
    strong = route("strong", "anthropic/claude-opus-4-6", contextTokens=90_000, price=price)
    steps = freeze(spec, [], {"coder": cheap}, bundled(), {"coder": None}, {}, 2, escalations={"coder": strong})
    run = Run(grant_for(spec, steps=steps), None, None, "", None, None)

    settings = [settings_for(Task("coder", is_escalated=each), run, frozenset(), False) for each in (False, True)]

    assert [(each.model, each.protocol, each.context_tokens) for each in settings] == [
        ("glm-5.1", "chat", 8000),
        ("claude-opus-4-6", "messages", 90_000),
    ]
    assert run.grant.aliases == ["omp/cheap", "omp/strong"]
