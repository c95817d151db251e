"""pi, through the adapter pi-acp. It speaks each of the gateway's protocols."""

import json
import shlex

from godotz.harnesses.plugin import FOR_EVER_MS, PLUGINS, RIPGREP, with_plugins
from godotz.harnesses.preset import MCP_SERVER, MODULES, NODE, Launch, Preset, Settings

APIS = {
    "chat": ("openai", "openai-completions", "/v1"),
    "responses": ("openai", "openai-responses", "/v1"),
    "messages": ("anthropic", "anthropic-messages", ""),
    "gemini": ("google", "google-generative-ai", "/v1beta"),
}
"""For each protocol: its maker, pi's name for it, and the path of its base URL."""

# The adapter takes one executable file, and passes it none of our options.
_STARTER = "/tmp/.pi"


def launch(settings: Settings) -> Launch:
    maker, api, path = APIS.get(settings.protocol, APIS["chat"])
    model = {"id": settings.model, "contextWindow": settings.context_tokens, "maxTokens": settings.reply_tokens}
    config = {
        "defaultTools": ["+grep", "+ls"],
        "skills": [] if settings.is_reviewer else ["/workspace/.agents/skills"],
        "compaction": {
            "reserveTokens": max(settings.reply_tokens, settings.context_tokens // 8),
            "keepRecentTokens": min(20_000, settings.context_tokens // 4),
        },
        "httpIdleTimeoutMs": 0,
        "retry": {"enabled": False, "provider": {"timeoutMs": FOR_EVER_MS}},
        "cacheWarming": "off",
        "quietStartup": True,
    }
    server = {
        "url": settings.mcp_url,
        "headers": {"Authorization": "Bearer ${GODOTZ_KEY}"},
        "exposure": "direct",
        "timeout": FOR_EVER_MS // 1000,
    }
    home_files = {
        ".pi/agent/settings.json": json.dumps(config),
        ".pi/agent/mcp.json": json.dumps({"mcpServers": {MCP_SERVER: server} if settings.mcp_url else {}}),
    }
    environment = {
        "GODOTZ_PROVIDER": json.dumps({"maker": maker, "api": api, "baseUrl": settings.url + path, "model": model}),
        "PI_ACP_PI_COMMAND": _STARTER,
        "PI_CODING_AGENT_SESSION_DIR": "/home/agent/.pi/agent/sessions",
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
    }
    pi = [NODE, f"{MODULES}/@earendil-works/pi-coding-agent/dist/bundle/cli.js", "--no-approve", "--no-extensions"]
    pi += ["-e", "builtin:mcp", "-e", f"{PLUGINS}/pi.mjs", "--provider", "godotz", "--model", settings.model]
    pi += ["--no-context-files"] if settings.is_reviewer else []
    starter = {f"{PLUGINS}/pi.sh": f'#!/bin/sh\nexec {shlex.join(pi)} "$@"\n'}
    setup = f"/usr/bin/install {PLUGINS}/pi.sh {_STARTER}; exec {NODE} {MODULES}/pi-acp/dist/index.js"
    plain = Launch(["/bin/sh", "-ec", setup], environment, home_files, starter, takes_mcp_servers=False)
    return with_plugins(plain, settings, ("pi.mjs", "pi_calls.mjs"), (".pi/agent/models.json", ".pi/agent/auth.json"))


PRESET = Preset({"@earendil-works/pi-coding-agent": "1.11.0", "pi-acp": "0.0.34"} | RIPGREP, launch)
