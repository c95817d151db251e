"""Gemini CLI. It speaks only Google's protocol."""

import json

from godotz.harnesses.plugin import FOR_EVER_MS, PLUGINS, with_plugins
from godotz.harnesses.preset import MCP_SERVER, NODE, Launch, Preset, Settings

# It takes every model's window for this.
_ASSUMED_TOKENS = 1_048_576
_USUAL_THRESHOLD = 0.5
# The last two have the provider search and fetch, past the Sandbox's network rules.
_EXCLUDED_TOOLS = ("ask_user", "google_web_search", "web_fetch")


def launch(settings: Settings) -> Launch:
    prompt_tokens = settings.context_tokens - settings.reply_tokens
    limit = {"generateContentConfig": {"maxOutputTokens": settings.reply_tokens}}
    server = {"httpUrl": settings.mcp_url, "headers": {"Authorization": "Bearer $GODOTZ_KEY"}, "timeout": FOR_EVER_MS}
    config = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "topicUpdateNarration": False,
            "plan": {"enabled": False},
        },
        "privacy": {"usageStatisticsEnabled": False},
        "model": {
            "requestTimeoutMs": FOR_EVER_MS,
            "compressionThreshold": min(_USUAL_THRESHOLD, 0.8 * prompt_tokens / _ASSUMED_TOKENS),
            "disableLoopDetection": True,
        },
        "modelConfigs": {"customOverrides": [{"match": {"model": "chat-base"}, "modelConfig": limit}]},
        "context": {
            "fileName": ["AGENTS.md", "GEMINI.md", "CLAUDE.md"],
            "includeDirectories": ["/inputs", "/tmp"],
            "includeDirectoryTree": False,  # it would open the conversation, and change at each start
        },
        "tools": {
            "exclude": _EXCLUDED_TOOLS,
            "shell": {"enableInteractiveShell": False},
        },
        "hooksConfig": {"enabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "mcpServers": {MCP_SERVER: server} if settings.mcp_url else {},
    }
    environment = {
        "GOOGLE_GEMINI_BASE_URL": settings.url,
        "GODOTZ_MCP_URL": settings.mcp_url or "",
        "GEMINI_API_KEY": settings.key,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_SANDBOX": "false",
        "GEMINI_TELEMETRY_ENABLED": "false",
    }
    # Optimising its parser of shell commands would take 400 MB of the Sandbox's memory.
    command = [NODE, "--liftoff-only", f"{PLUGINS}/gemini.mjs", "--acp", f"--model={settings.model}"]
    plain = Launch(command, environment, {".gemini/settings.json": json.dumps(config)}, takes_mcp_servers=False)
    removed = (".gemini/extensions", ".gemini/agents", ".gemini/acknowledgments", ".gemini/.env")
    return with_plugins(plain, settings, ("gemini.mjs",), removed)


PRESET = Preset(
    {"@google/gemini-cli": "0.72.0"}, launch, omitted=("*node-pty*", "@github/keytar"), excluded_tools=_EXCLUDED_TOOLS
)
