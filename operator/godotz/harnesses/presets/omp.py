"""oh-my-pi, a fork of pi that runs on Bun. It speaks each of the gateway's protocols."""

import json

from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.harnesses.plugin import FOR_EVER_MS, PLUGINS, with_plugins
from godotz.harnesses.preset import CPU, MODULES, Launch, Preset, Settings
from godotz.harnesses.presets.pi import APIS

_BUN = f"{MODULES}/@oven/bun-linux-x64/bin/bun"
# From these it would load a repository's tools, hooks and servers. It still finds AGENTS.md, CLAUDE.md and .agents.
_SOURCES = "native agent-plugins omp-plugins claude claude-plugins cline codex cursor gemini github opencode vscode"
_MORE_SOURCES = "windsurf mcp-json ssh-json ollama llama.cpp lm-studio"
# They wait for a user, download programs, or run code in other ways than by the shell.
_FEATURES = "ask async astEdit browser computer debug github goal launch lsp plan retry web_search"


def launch(settings: Settings) -> Launch:
    if CPU != "x64":
        message = "omp is locked for x86-64 only. Choose another harness, or set placement.system to x86_64-linux."
        raise StalledError("InstallFailed", message)
    _, api, path = APIS.get(settings.protocol, APIS["chat"])
    model = {"id": settings.model, "contextWindow": settings.context_tokens, "maxTokens": settings.reply_tokens}
    # Without `auth` it would pose as Claude Code to Anthropic's API.
    provider = {"api": api, "baseUrl": settings.url + path, "auth": "apiKey", "apiKey": "GODOTZ_KEY", "models": [model]}
    # This file overrides the repository's settings.
    config: Json = {feature: {"enabled": False} for feature in _FEATURES.split()} | {
        "disabledProviders": f"{_SOURCES} {_MORE_SOURCES}".split(),
        "enabledModels": ["godotz/*"],
        "shellPath": "/bin/bash",
        "bash": {"direnv": "off", "autoBackground": {"enabled": False}},
        "eval": {"py": False, "js": False},
        "tools": {"approvalMode": "yolo", "xdev": False},
        "extensionHandlers": {"toolCallTimeoutMs": FOR_EVER_MS},
        "providers": {"streamFirstEventTimeoutSeconds": 0, "streamIdleTimeoutSeconds": 0},
        "startup": {"checkUpdate": False},
        "marketplace": {"autoUpdate": "off"},
        "dev": {"autoqa": False},
    }
    if settings.is_reviewer:
        config["disabledProviders"] += ["agents", "agents-md", "claude-md"]
        config["skills"] = {"customDirectories": [f"/home/agent/{Launch.skills_folder}"]}
    omp = [_BUN, "--no-install", f"--preload={PLUGINS}/no_other_code.mjs"]
    omp += [f"{MODULES}/@oh-my-pi/pi-coding-agent/dist/cli.js", "--mode", "acp", "--no-title"]
    omp += ["--config", f"{PLUGINS}/omp.yml", "--trusted-extension", f"{PLUGINS}/pi_calls.mjs"]
    omp += ["--model", f"godotz/{settings.model}"]
    # Bun would read the repository's bunfig.toml and .env, if it began there.
    command = ["/usr/bin/env", "-C", PLUGINS, *omp]
    home_files = {".omp/agent/models.yml": json.dumps({"providers": {"godotz": provider}})}
    plain = Launch(command, {"OMP_MCP_TIMEOUT_MS": "0"}, home_files, {f"{PLUGINS}/omp.yml": json.dumps(config)})
    removed = (".bunfig.toml", ".env", ".omp/.env", ".omp/agent/.env", ".omp/agent/config.yml")
    return with_plugins(plain, settings, ("pi_calls.mjs", "no_other_code.mjs"), removed)


PRESET = Preset(
    {"@oh-my-pi/pi-coding-agent": "18.2.3", "bun": "1.5.0"},
    launch,
    omitted=("@huggingface/transformers", "sherpa-onnx-*", "*-darwin-*", "*-win32-*", "*-natives-linux-arm64"),
)
