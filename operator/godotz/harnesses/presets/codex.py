"""Codex, through the adapter of the Agent Client Protocol's makers."""

import json

from godotz.harnesses.preset import CPU, MCP_SERVER, MODULES, NODE, Launch, Preset, Settings

_TARGET = f"{'aarch64' if CPU == 'arm64' else 'x86_64'}-unknown-linux-musl"
_CONFIG = """
model = {model}
model_provider = "godotz"
model_context_window = {context_tokens}
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
allow_login_shell = false
shell_environment_policy.ignore_default_excludes = true
skills.bundled.enabled = false
sandbox_mode = "danger-full-access"
project_doc_fallback_filenames = ["CLAUDE.md"]
tools.experimental_request_user_input.enabled = false
projects."/workspace".trust_level = "{trust}"

[model_providers.godotz]
name = "godotz"
base_url = "{url}/v1"
env_key = "GODOTZ_KEY"
wire_api = "responses"
stream_idle_timeout_ms = 86_400_000

[features]
apps = false
plugins = false
goals = false
image_generation = false
omit_skill_descriptions = false
shell_snapshot = false
unified_exec_tty = {has_terminal}
"""
_TOOLS = """
[mcp_servers.{name}]
url = "{url}"
bearer_token_env_var = "GODOTZ_KEY"
required = true
tool_timeout_sec = 86_400
default_tools_approval_mode = "approve"
"""
_REQUIREMENTS = """
allowed_approval_policies = ["untrusted"]
allowed_approvals_reviewers = ["user"]
allow_managed_hooks_only = true
"""
# Only that policy asks before every call. Codex takes it from a client, but the adapter has no mode for it.
_ALWAYS_ASK = """
const stringify = JSON.stringify;
const asking = (message) => ({...message, params: {...message.params, approvalPolicy: "untrusted"}});
JSON.stringify = (value, ...rest) => stringify(value?.params?.approvalPolicy ? asking(value) : value, ...rest);
"""
# A rule could allow a command, and the instructions of an untrusted repository are read only as the user's own.
_PREPARE_TO_ASK = """
rm -rf ~/.codex/rules ~/.codex/agents ~/.codex/AGENTS.md
for name in {instructions}; do [ ! -f $name ] || ln -sf /workspace/$name ~/.codex/AGENTS.md; done
exec "$@"
"""


def launch(settings: Settings) -> Launch:
    asks = bool(settings.asks_before)
    config = _CONFIG.format(
        model=json.dumps(settings.model),
        context_tokens=settings.context_tokens,
        url=settings.url,
        trust="untrusted" if asks or settings.is_reviewer else "trusted",
        has_terminal=json.dumps(not asks),  # in which it could type further commands
    )
    if settings.mcp_url:
        config += _TOOLS.format(name=MCP_SERVER, url=settings.mcp_url)
    files = {"/home/agent/.codex/config.toml": config}
    node = [NODE]
    if asks:
        files |= {"/etc/codex/requirements.toml": _REQUIREMENTS, "/etc/codex/ask.mjs": _ALWAYS_ASK}
        prepare = _PREPARE_TO_ASK.format(instructions="" if settings.is_reviewer else "CLAUDE.md AGENTS.md")
        node = ["sh", "-ec", prepare, "sh", NODE, "--import=/etc/codex/ask.mjs"]
    return Launch(
        [*node, f"{MODULES}/@agentclientprotocol/codex-acp/dist/index.js"],
        {
            "CODEX_PATH": f"{MODULES}/@openai/codex-linux-{CPU}/vendor/{_TARGET}/bin/codex",
            "GODOTZ_KEY": settings.key,
            "INITIAL_AGENT_MODE": "agent-full-access",  # its own sandbox cannot be made inside another
        },
        system_files=files,
        client_capabilities={"subagents": {}},  # or it would not tell of their tool calls
        takes_mcp_servers=False,
        needs_title=True,
    )


PRESET = Preset({"@openai/codex": "0.177.3", "@agentclientprotocol/codex-acp": "2.14.1"}, launch, skills_share=0.02)
