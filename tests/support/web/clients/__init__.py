"""The TypeScript clients of MCP, A2A and AG-UI. Each script plays one conversation, and prints what it saw as JSON."""

import json
import subprocess
from pathlib import Path

from godotz.common.binaries import NODE
from tests.support.coding_agents.programs import npm_packages

HERE = Path(__file__).parent


def converse(script, **settings):
    packages = npm_packages("protocol-clients", HERE)
    # With -e, imports are found from the working folder.
    command = [NODE.install() / "node", "--input-type=module", "-e", (HERE / script).read_text()]
    environment = {"SETTINGS": json.dumps(settings)}
    result = subprocess.run(command, cwd=packages, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr[-4000:]
    return json.loads(result.stdout)
