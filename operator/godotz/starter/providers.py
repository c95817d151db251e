"""The providers that a starter repository can use, and which of their models plays which role."""

import os
from dataclasses import dataclass

from godotz.api.agent import Role
from godotz.api.modelroute import Deployment, Price
from godotz.local import small_model
from godotz.routing.deployments import host_of

SMALL_MODEL = "small-model"


@dataclass(frozen=True)
class Provider:
    name: str
    variable: str
    strong: str
    middling: str
    cheap: str

    def deployment(self, model: str) -> Deployment:
        return Deployment.parse(
            {"model": f"{self.name}/{model}", "apiKeySecretRef": {"name": self.name, "key": self.variable}}
        )

    @property
    def host(self) -> str:
        return host_of(self.deployment(self.cheap))


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("anthropic", "ANTHROPIC_API_KEY", "claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5"),
        Provider("openai", "OPENAI_API_KEY", "gpt-5.4", "gpt-5.4-mini", "gpt-4.1-mini"),
        Provider("gemini", "GEMINI_API_KEY", "gemini-2.5-pro", "gemini-2.5-flash", "gemini-2.5-flash-lite"),
        Provider("zai", "ZAI_API_KEY", "glm-5.1", "glm-4.7", "glm-4.7"),
    )
}


def providers_in_environment() -> list[Provider]:
    """A VirtualKey's token also goes by the name OPENAI_API_KEY, and is no provider's."""
    keys = {name: os.environ.get(provider.variable, "") for name, provider in PROVIDERS.items()}
    return [PROVIDERS[name] for name, key in keys.items() if key and not key.startswith("sk-godotz-")]


def casting(providers: list[Provider]) -> dict[Role, Deployment]:
    """The first provider leads and reviews, and the last does the work, so that with two their families differ."""
    lead = providers[0]
    labour = providers[-1]
    return {
        "orchestrator": lead.deployment(lead.strong),
        "worker": labour.deployment(labour.cheap if labour is lead else labour.middling),
        "critic": lead.deployment(lead.middling),
        "arbiter": lead.deployment(lead.strong),
        "verifier": lead.deployment(lead.cheap),
    }


def small_model_casting(address: str) -> dict[Role, Deployment]:
    """It costs nothing to run. The made-up price gives budgets something to count."""
    deployment = Deployment(
        model=f"openai/{small_model.MODEL.name}",
        api_base=f"http://{address}/v1",
        price=Price(input_per_mtok=1, output_per_mtok=5),
        max_output_tokens=160,
        context_tokens=8192,
    )
    return dict.fromkeys(("orchestrator", "worker", "critic", "arbiter", "verifier"), deployment)
