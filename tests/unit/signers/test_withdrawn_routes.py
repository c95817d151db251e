"""What is said of a route that exists and is not served."""

from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import deployment, gate, route, table, template


def told(operator, model="omp/worker"):
    assert "omp/worker" not in operator.served()
    withdrawn = operator.backends.registry.withdrawn(model)
    return withdrawn and withdrawn.message


@table(
    ("change", "words"),
    {
        "suspended": (route(suspend=True), "is suspended"),
        "revoked": (route(revoked=True), "is revoked"),
        "stalled": (route(deployments=[deployment(model="openai/home-made", price=None)]), "not ready (NoPrice)"),
        "never signed": (signed(gate(signedKinds=["ModelRoute"])), "lacks the signatures"),
    },
)
def test_cause_is_published_until_the_route_is_deleted(operator, change, words):
    operator.apply(route())

    operator.apply(change)
    assert words in told(operator)

    operator.delete("ModelRoute", "worker")
    assert told(operator) is None


def test_lost_signature_is_told_to_callers_swarms_and_other_routes(operator, people):
    operator.trust(people["alice"].line, people["bob"].line)
    first = route("first", "openai/other", fallbacks=["omp/worker"])
    operator.apply(signed(gate(signedKinds=["ModelRoute"])), signed(route(), "bob"), signed(first))
    operator.apply(template(), template(name="by-model", defaults={"model": "glm-5.1"}))

    operator.trust(people["alice"].line)

    assert "ModelRoute 'worker' has lost its signature" in told(operator)
    assert told(operator, "glm-5.1") == told(operator)
    for name in ("job", "by-model"):
        operator.expect("Swarm", name, "Blocked", "ModelRoute 'worker' has no signature that counts")
    operator.expect("ModelRoute", "first", "DependencyNotReady", "is not in force", "FallbackMissing")

    operator.apply(signed(route()))
    assert "omp/worker" in operator.served()
    assert operator.backends.registry.withdrawn("omp/worker") is None
