import json

import pytest
import yaml

from godotz.starter.catalogue import TEMPLATES
from tests.support.cluster import manifest, unique
from tests.support.coding_agents.scripts import in_turn, told
from tests.support.scripts import review


class Models:
    """Answers on every route. It knows an agent by the first line of its prompt."""

    def __init__(self):
        self.routes, self.scripts = {}, {}
        self.otherwise = lambda request: "A title"
        for template in TEMPLATES.values():
            if "critic.md" in template.files_in("prompts"):
                self.says(template.name, "critic", review(1))

    def says(self, template, agent, *answers):
        script = answers[0] if callable(answers[0]) else in_turn(*map(_as_reply, answers))
        self.scripts[_first_line(template, agent)] = script

    def __call__(self, request):
        return next((each for line, each in self.scripts.items() if line in told(request)), self.otherwise)(request)

    def asked(self, route, template, agent):
        """All that the agent was told in each of its calls to the route."""
        return [text for text in map(told, self.routes[route].requests) if _first_line(template, agent) in text]


def _as_reply(answer):
    return json.dumps(answer) if isinstance(answer, dict | list) else answer


def _first_line(template, agent):
    return json.dumps(TEMPLATES[template].text(f"prompts/{agent}.md").partition("\n")[0])[1:-1]


@pytest.fixture
def models():
    return Models()


@pytest.fixture
def install(cluster, team, shell, alice, provider, site, models):
    """Applies what `omc init` has written, with the stand-ins in place of the providers and of Wikipedia."""

    def apply():
        rendered = list(yaml.safe_load_all(shell.omc("render", "agents").stdout))
        sandboxes = {name: unique(name) for name in TEMPLATES}  # a name's serial outlasts its Sandbox
        for each in rendered:
            kind, name, spec = each["kind"], each["metadata"]["name"], each["spec"]
            if kind == "ModelRoute":
                models.routes[name] = endpoint = provider.endpoint()
                endpoint.script = models
                model = spec["deployments"][0]["model"].partition("/")[2]
                spec["deployments"] = [team.deployment(endpoint, model=f"openai/{model}")]
            elif kind == "Sandbox" and name in sandboxes:
                spec["network"]["allow"] = [site.address for _ in spec["network"]["allow"]]
                spec |= {"serial": 1, "namespaces": [team.namespace]}
                cluster.apply(alice.sign(manifest(kind, sandboxes[name], spec)))
            elif kind == "Swarm":
                spec["sandbox"] = sandboxes[spec["sandbox"]]
            elif kind == "Repository":
                spec["interval"] = "1s"
            if kind not in ("Sandbox", "SecurityGate"):
                cluster.apply(manifest(kind, name, spec))

    yield apply
    for name in models.routes:
        cluster.delete("ModelRoute", name)
