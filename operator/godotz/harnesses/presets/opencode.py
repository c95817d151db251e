"""opencode, which speaks each of the gateway's protocols."""

import json

from godotz.harnesses.plugin import FOR_EVER_MS, PLUGINS, RIPGREP, with_plugins
from godotz.harnesses.preset import CPU, MODULES, Launch, Preset, Settings

# Under a maker's own name it finds in its catalog how the model reasons, and turns on that maker's prompt cache.
_PROVIDERS = {
    "chat": ("godotz", "@ai-sdk/openai-compatible", "/v1"),
    "responses": ("openai", "@ai-sdk/openai", "/v1"),
    "messages": ("anthropic", "@ai-sdk/anthropic", "/v1"),
    "gemini": ("google", "@ai-sdk/google", "/v1beta"),
}
_DISABLED = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "PROJECT_CONFIG", "FFF")
_PLATFORM = "linux-arm64" if CPU == "arm64" else "linux-x64-baseline"
# It would fetch a library for plugins into its settings' folder, unless that seems to be there.
_SETUP = """mkdir -p ~/.config/opencode/node_modules
echo '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}' > ~/.config/opencode/package-lock.json
exec "$0" acp"""


def launch(settings: Settings) -> Launch:
    provider, package, path = _PROVIDERS.get(settings.protocol, _PROVIDERS["chat"])
    options = {"baseURL": settings.url + path, "apiKey": "none", "headerTimeout": False, "chunkTimeout": FOR_EVER_MS}
    limit = {"context": settings.context_tokens, "input": settings.context_tokens - settings.reply_tokens}
    # Without a default variant it takes the first, which reasons least.
    model = {"limit": limit | {"output": settings.reply_tokens}, "variants": {"default": {}}}
    config = {
        "model": f"{provider}/{settings.model}",
        "enabled_providers": [provider],
        "provider": {provider: {"npm": package, "options": options, "models": {settings.model: model}}},
        "plugin": [f"file://{PLUGINS}/opencode.mjs"],
        # Without the repository's settings it does not look for these either.
        "instructions": ["/workspace/AGENTS.md", "/workspace/CLAUDE.md"],
        "permission": dict.fromkeys(("read", "external_directory", "doom_loop"), "allow")
        | dict.fromkeys(("question", "plan_enter", "websearch"), "deny"),
        "agent": {"title": {"disable": True}},
        "experimental": {"mcp_timeout": FOR_EVER_MS},
        "share": "disabled",
        "snapshot": False,
        # Both would run the repository's programs after an edit.
        "formatter": False,
        "lsp": False,
    }
    disabled = list(_DISABLED)
    if settings.is_reviewer:
        disabled.append("EXTERNAL_SKILLS")
        config |= {"instructions": [], "skills": {"paths": [f"/home/agent/{Launch.skills_folder}"]}}
    environment = {f"OPENCODE_DISABLE_{feature}": "1" for feature in disabled} | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1",
        "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(settings.reply_tokens),
    }
    command = ["/bin/sh", "-ec", _SETUP, f"{MODULES}/opencode-{_PLATFORM}/bin/opencode"]
    removed = (".config/opencode", ".opencode", ".local/share/opencode/auth.json")
    return with_plugins(Launch(command, environment), settings, ("opencode.mjs", "no_other_code.mjs"), removed)


PRESET = Preset({"opencode-ai": "1.19.5"} | RIPGREP, launch, omitted=("opencode-linux-x64",))
