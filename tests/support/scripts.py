"""Scripted models. `Team` gives each agent its id as its prompt."""

import json

PLANNER = {"id": "planner", "role": "orchestrator", "outputs": ["plan.json"]}


def review(score, feedback="more salt"):
    return json.dumps({"score": score, "feedback": feedback})


def scripted(route, **replies):
    """Each agent's replies in order, the last one repeating; or a function of the request."""

    def script(request):
        if (given := replies.get(request.system)) is None:
            return "done"
        if callable(given):
            return given(request)
        return given[min(len(asked(route, request.system)), len(given)) - 1]

    route.script = script


def asked(route, agent):
    return [request.user for request in route.requests if request.system == agent]
