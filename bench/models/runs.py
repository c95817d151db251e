"""Runs that may well fail, and take as long as a model on one core does."""

from tests.support.cluster import manifest, unique
from tests.support.waiting import eventually

_SECONDS = 1800


def ended(cluster, swarm, **spec):
    name = unique(swarm)
    cluster.apply(manifest("SwarmRun", name, {"swarm": swarm} | spec))

    def when_over():
        run = cluster.get("SwarmRun", name)
        return run if run["status"].get("phase") in ("Succeeded", "Failed") else None

    return eventually(when_over, timeout=_SECONDS, interval=0.5)
