"""`make bench`: each target beside a baseline from the same run. `make bench ARGS=chain REPEATS=3` runs less."""

import sys
import tempfile
from pathlib import Path

from bench import (
    disks,
    gateway,
    harnesses,
    idle_repositories,
    install,
    label,
    lifecycle,
    memory,
    nodes,
    objects,
    pause,
    report,
    repositories,
    runs,
    serve,
    tool_loop,
    waiting,
)
from bench.models import demo_model, tries

BENCHES = [
    *(objects.push, objects.at_rest, objects.validate, runs.chain, runs.long_chain, runs.skipped, runs.items),
    *(runs.temporal_items, runs.more_items, runs.many_items, tool_loop.tool_loop, waiting.waiting, gateway.gateway),
    *(waiting.many_waiting, pause.pause, lifecycle.help_text),
    *(lifecycle.start, lifecycle.recovery, lifecycle.rollback, lifecycle.demo, lifecycle.sandbox),
    *(disks.disks, repositories.mirror, label.label),
    *(nodes.fleet, memory.recap, memory.code, install.size, harnesses.harness),
    *(idle_repositories.idle_repositories, serve.serve, report.report, demo_model.demo_model, tries.tries),
]
by_name, all_met = {bench.__name__: bench for bench in BENCHES}, True
if unknown := set(sys.argv[1:]) - by_name.keys():
    sys.exit(f"No benchmark {min(unknown)}; choose from: {', '.join(by_name)}")
print("| work | measured | target | baseline |\n|---|---|---|---|")
for name in sys.argv[1:] or by_name:
    with tempfile.TemporaryDirectory(prefix="godotz-bench-") as scratch:
        for work, measured, target, is_met, baseline in by_name[name](Path(scratch)):
            verdict = (", met" if is_met else ", **missed**") if target else ""
            print(f"| {work} | {measured} | {target}{verdict} | {baseline} |", flush=True)
            all_met &= is_met
sys.exit(not all_met)
