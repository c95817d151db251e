"""SwarmRuns as the API server gives them, and a client whose lists and watches a test controls."""

import asyncio
from collections import Counter

from godotz.clients.kube import KubeApiError


def stored(name, version=1, phase="Running", namespace="a", second=0, condition=None, **spec):
    conditions = [
        {"type": each, "status": "True", "reason": each, "message": f"About {name}.", "lastTransitionTime": ""}
        for each in filter(None, ["Ready", condition])
    ]
    metadata = {"name": name, "namespace": namespace, "uid": name, "resourceVersion": str(version)}
    return {
        "kind": "SwarmRun",
        "metadata": metadata | {"creationTimestamp": f"2026-01-01T00:00:{second:02}Z"},
        "spec": {"swarm": "job"} | spec,
        "status": {"phase": phase, "conditions": conditions},
    }


class ScriptedKube:
    """Of one caller, who may list the namespaces in `may_list`. An empty one is the cluster."""

    def __init__(self, *runs, may_list=("",)):
        self.runs = {each["metadata"]["name"]: each for each in runs}
        self.may_list = may_list
        self.calls = Counter()
        self.later_pages = asyncio.Event()
        self.later_pages.set()
        self.watched = asyncio.Queue()
        """Events, or an error to raise. None ends the watch, as the server does after a while."""

    def change(self, raw, type_="MODIFIED"):
        self.runs[raw["metadata"]["name"]] = None if type_ == "DELETED" else raw
        self.watched.put_nowait((type_, raw))

    async def get(self, ref):
        self.calls["get"] += 1
        await asyncio.sleep(0)
        return self.runs.get(ref.name)

    async def pages(self, selection):
        self.calls["list"] += 1
        self._check(selection)
        runs = [it for it in self.runs.values() if it and selection.namespace in ("", it["metadata"]["namespace"])]
        version = max((int(each["metadata"]["resourceVersion"]) for each in runs), default=1)
        yield runs[:1], version
        await self.later_pages.wait()
        yield runs[1:], version

    async def events(self, selection, since):
        self.calls["watch"] += 1
        self._check(selection)
        while event := await self.watched.get():
            if isinstance(event, Exception):
                raise event
            yield event

    def _check(self, selection):
        if selection.namespace not in self.may_list:
            raise KubeApiError(403, "Forbidden", "no")
