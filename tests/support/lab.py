"""A Swarm with a benchmark, whose scripted model does well only when its prompt says `kindly`."""

from tests.support.cluster import condition, manifest, unique
from tests.support.waiting import eventually

POOR = "Read the question below and then answer it in one word only"
BETTER = f"{POOR} kindly"
REWRITTEN = "Be brief, and do it kindly"


def case(number, held_out=False, **expect):
    return {"input": {"question": f"q{number}"}, "expect": expect or {"exact": "right"}, "heldOut": held_out}


def prompted(text, agent="writer"):
    return {"agents": [{"id": agent, "prompt": text}]}


class Lab:
    def __init__(self, team, route):
        self.team, self.cluster, self.route = team, team.cluster, route
        route.script = lambda request: "right" if "kindly" in request.system else "wrong"

    def swarm(self, cases=2, agent=None, evaluation=None, **spec):
        cases = [case(number) for number in range(cases)] if isinstance(cases, int) else cases
        evaluation = {"cases": cases, "maxConcurrency": 8} | (evaluation or {}) if cases else None
        agents = [{"id": "writer", "prompt": POOR} | (agent or {})]
        return self.team.swarm(self.route, agents, **{"input": None, "evaluation": evaluation} | spec)

    def start(self, *arguments, **options):
        self.cluster.apply(self.swarm(*arguments, **options))
        self.cluster.wait("Swarm", "job")

    def propose(self, patch, kind="Swarm", target="job", name=None):
        spec = {"target": {"kind": kind, "name": target}, "patch": prompted(patch) if isinstance(patch, str) else patch}
        return self.cluster.apply(manifest("Mutation", name or unique("try"), spec))["metadata"]["name"]

    def outcome(self, name, phase, reason=None):
        """Its status, with the message, once it has that phase."""
        mutation = self.cluster.wait("Mutation", name, reason or phase)
        assert mutation["status"]["phase"] == phase
        return mutation["status"] | {"message": condition(mutation)["message"]}

    def promote(self, patch, **options):
        self.outcome(name := self.propose(patch, **options), "Promoted")
        return name

    def written_back(self, name, reason):
        eventually(lambda: condition(self.cluster.get("Mutation", name), "WrittenBack").get("reason") == reason)
        return condition(self.cluster.get("Mutation", name), "WrittenBack")["message"]

    def run(self, **spec):
        name = unique("live")
        self.cluster.apply(manifest("SwarmRun", name, {"swarm": "job"} | (spec or {"input": {"q": name}})))
        self.team.ended(name=name)
        return name

    def prompt_in_force(self):
        """As the provider sees it in a new run."""
        name = self.run()
        return [request.system for request in self.route.requests if name in request.user][-1]
