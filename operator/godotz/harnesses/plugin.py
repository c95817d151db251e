"""For a harness that does not tell of every tool call, or ask before it: a plugin does both in its place.

The plugins are in `plugins/`. They run inside the harness, and post each call to the session's server.
"""

from dataclasses import replace
from pathlib import Path

from godotz.harnesses.preset import CPU, MODULES, Launch, Settings

CALLS_PATH = "/calls"
PLUGINS = "/opt/godotz"
"""Where the sandbox has them."""
RIPGREP = {"@vscode/ripgrep": "1.18.0"}
"""For a harness that would download it."""
FOR_EVER_MS = 2**31 - 1
"""The longest that a timer of JavaScript takes. The worker limits the session's time."""

_SOURCES = Path(__file__).parent / "plugins"


def with_plugins(launch: Launch, settings: Settings, names: tuple[str, ...], removed: tuple[str, ...] = ()) -> Launch:
    """`removed` are paths in the home folder from which it would load code that an earlier start has left there."""
    steps = [f"/bin/rm -rf ~/{path}" for path in removed]
    steps += [f"export PATH=$PATH:{MODULES}/@vscode/ripgrep-linux-{CPU}/bin", 'exec "$@"']
    sources = {f"{PLUGINS}/{name}": (_SOURCES / name).read_text() for name in ("calls.mjs", *names)}
    variables = {"GODOTZ_CALLS_URL": settings.url + CALLS_PATH, "GODOTZ_KEY": settings.key}
    variables |= {"GODOTZ_IS_REVIEWER": "1"} if settings.is_reviewer else {}
    return replace(
        launch,
        command=["/bin/sh", "-ec", "; ".join(steps), "sh", *launch.command],
        environment=launch.environment | variables,
        system_files=launch.system_files | sources,
        has_plugin=True,
    )
