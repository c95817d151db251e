"""`omc report` on a trail of 100,000 runs, each with three agents, and every tenth with a pull request."""

import json
import random
from datetime import UTC, datetime, timedelta
from functools import partial

from bench.measuring import Figure, median, timed
from godotz.audit.database import migrate, reaching
from godotz.audit.events import Event
from godotz.audit.results import DIMENSIONS, ResultQuery, agent_records, sum_results
from godotz.audit.trail import Trail
from godotz.results.rows import rows_of

_RUNS = 100_000
_BATCH = 1000


def _entries(number, dice):
    swarm, url = f"swarm-{number % 20}", f"https://forge.example/pulls/{number}"
    fields = {"at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number), "namespace": "team", "subject": swarm}

    def line(**names):
        outcome = "accepted" if dice.random() < 0.8 else "rejected"
        return names | {"work": "reviewed", outcome: 1, "tries": 1, "usd": dice.random(), "seconds": dice.random()}

    routes = {id_: dice.choice(["cheap", "dear"]) for id_ in "abc"}
    agents = [line(agent=id_, harness="codex", route=route, model=f"openai/{route}") for id_, route in routes.items()]
    details = {"swarm": swarm, "lines": [line(), *agents], "pullRequest": url}
    lineage = [(f"team/run-{number}/uid", "")]
    yield Event(id=str(number), kind="result", outcome="Accepted", lineage=lineage, details=details, **fields)
    if number % 10 == 0:
        details = {"swarm": swarm, "url": url, "state": dice.choice(["merged", "closed"])}
        yield Event(id=url, kind="pull-request", outcome="Closed", details=details, **fields)


def report(scratch):
    trail, dice = Trail(f"sqlite:///{scratch}/audit.db"), random.Random(1)
    migrate(trail.engine)
    for start in range(0, _RUNS, _BATCH):
        trail.append(each for number in range(start, start + _BATCH) for each in _entries(number, dice))

    def parse_entries():
        with reaching(trail.engine) as connection:
            for (event,) in connection.exec_driver_sql("SELECT event FROM godotz_audit"):
                json.loads(event)

    def rows(query):
        return rows_of(sum_results(trail.engine, query), query.names)

    floor = "parsing their entries", median(lambda: timed(parse_entries))
    for title, by in (("swarm", ["swarm"]), ("all five", list(DIMENSIONS))):
        seconds = median(partial(timed, partial(rows, ResultQuery(by=by, namespace="team"))))
        yield Figure.within(f"a report on 100,000 runs, by {title}", seconds, 5, *floor)
    seconds = median(lambda: timed(lambda: agent_records(trail.engine, "team", "swarm-1", None)))
    yield Figure.within("the records of a Swarm's agents, among 100,000 runs", seconds, 0.1, *floor)
