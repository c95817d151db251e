"""Claude Code, through the adapter of the Agent Client Protocol's makers."""

import json

from godotz.api.values import Json
from godotz.harnesses.preset import CPU, MCP_SERVER, MODULES, NODE, Launch, Preset, Settings

_ACTING = ["Bash", "Edit", "Write", "NotebookEdit"]
# Its other tools wait for a user, outlive the turn, leave the workspace, or are the provider's own.
_HARMLESS = ["Read", "Glob", "Grep", "Agent", "Skill", "WebFetch"]
_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
# Every Claude model can give this many, and 128,000 on Opus would reserve most of a default budget.
_CLAUDE_OUTPUT_TOKENS = 32_000
_WAITS = ("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS")
_MCP_WAITS = ("MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT")
_A_DAY_MS = str(86_400_000)


def launch(settings: Settings) -> Launch:
    allowed = [*_HARMLESS, f"mcp__{MCP_SERVER}"]
    policy: Json = {
        "env": _variables(settings),
        "permissions": {"allow": [*allowed, *_ACTING]},
        "skipWebFetchPreflight": True,  # which asks Anthropic about each host
    }
    # Without a title, it pays a model for one.
    options: Json = {"tools": [*_ACTING, *_HARMLESS], "strictMcpConfig": True, "title": "godotz"}
    files = {}
    if settings.asks_before:
        policy |= {
            "permissions": {"allow": allowed, "ask": _ACTING, "disableBypassPermissionsMode": "disable"},
            "allowManagedPermissionRulesOnly": True,
            "allowManagedHooksOnly": True,
            "disableSkillShellExecution": True,
        }
    if settings.asks_before or settings.is_reviewer:
        # Many other settings can name a command, so none are loaded. That leaves out the repository's instructions too.
        options["settingSources"] = ["user"]
        files["/home/agent/.claude/settings.json"] = "{}"
    if settings.asks_before and not settings.is_reviewer:
        files["/etc/claude-code/CLAUDE.md"] = "".join(f"@/workspace/{name}\n" for name in _INSTRUCTIONS)
    return Launch(
        [NODE, f"{MODULES}/@agentclientprotocol/claude-agent-acp/dist/index.js"],
        {"CLAUDE_CODE_EXECUTABLE": f"{MODULES}/@anthropic-ai/claude-code-linux-{CPU}/claude"},
        system_files=files | {"/etc/claude-code/managed-settings.json": json.dumps(policy)},
        skills_folder=".claude/skills",
        mode="default",  # `auto` has each call judged by a model
        log_seconds=0.12,  # it writes ten times a second
        session_meta={"claudeCode": {"options": options}},
    )


def _variables(settings: Settings) -> dict[str, str]:
    """In the policy, no setting of a repository overrides them."""
    least_output = _CLAUDE_OUTPUT_TOKENS if "claude" in settings.model else 0
    return {
        "ANTHROPIC_BASE_URL": settings.url,
        "ANTHROPIC_API_KEY": settings.key,
        "ANTHROPIC_MODEL": settings.model,
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": settings.model for size in ("HAIKU", "SONNET", "OPUS")},
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(max(settings.output_tokens, least_output)),
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(settings.context_tokens),
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(settings.context_tokens),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_EAGER_FLUSH": "1",
        "DISABLE_AUTOUPDATER": "1",
        # Room for 1,024 skills. Its own fill the default, 1% of the window, and the agent's get only a name.
        "SLASH_COMMAND_TOOL_CHAR_BUDGET": "1200000",
        **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")},
        "API_FORCE_IDLE_TIMEOUT": "0",
        **dict.fromkeys((*_WAITS, *_MCP_WAITS), _A_DAY_MS),
    }


PRESET = Preset(
    {"@anthropic-ai/claude-code": "2.1.358", "@agentclientprotocol/claude-agent-acp": "0.117.1"},
    launch,
    omitted=("@anthropic-ai/claude-agent-sdk-*",),
)
