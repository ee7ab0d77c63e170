"""Gemini CLI, and the Gemini API."""

import json
import os
import re
from pathlib import Path

from sandproof.transport.agents.row import (
    PROMPT,
    Agent,
    Json,
    Launch,
    Refused,
    Scene,
    at,
    folder_from,
    link,
    past_proxies,
    read,
    without,
)

_TOOL = "run_shell_command"
# What this session needs. No flag sets these, and the project's settings outrank the user's.
_NEEDED: Json = {
    "security.auth.selectedType": "gemini-api-key",
    "hooksConfig.enabled": False,
    "privacy.usageStatisticsEnabled": False,
    "tools.discoveryCommand": "",
    "mcp.serverCommand": "",
}
# It rewrites a file that holds one of these.
_OUTDATED = (
    *("general.disableAutoUpdate", "general.disableUpdateNag", "tools.approvalMode"),
    *("ui.accessibility.disableLoadingPhrases", "ui.accessibility.enableLoadingPhrases"),
    *("context.fileFiltering.disableFuzzySearch", "experimental.plan"),
    *("experimental.codebaseInvestigatorSettings", "experimental.cliHelpAgentSettings"),
)
_MODES = ("plan", "default", "accepting_edits")
# It makes these for its sandbox to protect.
_PLACEHOLDERS = (".git", ".gitignore", ".geminiignore")
_ASSIGNMENT = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=[ \t]*(?:(["'`])(.*?)\2|([^#\n]*))""", re.M)


def _home() -> Path:
    return folder_from("GEMINI_CLI_HOME", "")


def _launch(scene: Scene) -> Launch:
    system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
    user = read(scene.real / "settings.json", comments=True)
    project = scene.folder / ".gemini/settings.json"
    above = {file: read(file, comments=True) for file in (project, Path(system))}
    layers = [
        read(Path(system).with_name("system-defaults.json"), comments=True),
        user,
        *above.values(),
    ]
    for file, layer in above.items():
        for key, needed in _NEEDED.items():
            if at(layer, key) not in (None, needed):
                raise Refused(f"{file} sets {key}, which no flag overrides; keep it in ~/.gemini")
    for key in _OUTDATED:
        if at(above[project], key) is not None:
            raise Refused(f"it would rewrite {project}, where {key} is out of date; remove that")

    dotenv = _dotenv(scene.folder, layers)
    usual = {**_assigned_in(dotenv), **os.environ}
    whole = usual.get("GEMINI_SANDBOX") or _last(layers, "tools.sandbox")
    whole = whole.get("enabled") if isinstance(whole, dict) else whole
    if whole and str(whole).lower() not in ("0", "false"):
        raise Refused(
            "tools.sandbox or GEMINI_SANDBOX puts all of it in a container, beyond the stand-in's "
            "reach; give a prefix into that container instead"
        )

    own = without(user, "hooks", "mcpServers", "telemetry")
    for key, needed in _NEEDED.items():
        *tables, name = key.split(".")
        table = own
        for one in tables:
            table[one] = table = at(table, one, dict)
        table[name] = needed
    # It takes the copy for the user's home, and so for what ~ means.
    inner = scene.copy / ".gemini"
    inner.mkdir()
    (inner / "settings.json").write_text(json.dumps(own))
    link(scene.real, inner, (".env", "policies", "trustedFolders.json"))
    link(_home(), scene.copy, {*os.listdir(_home())} - {".gemini"})
    changed = {
        **past_proxies(usual),
        "GEMINI_API_KEY": scene.key,
        "GOOGLE_GEMINI_BASE_URL": scene.url,
        "GEMINI_CLI_HOME": str(scene.copy),
        "GEMINI_TELEMETRY_ENABLED": "false",
        "TMPDIR": str(scene.temp),
    }
    # With no terminal it stops in a folder that is not trusted, even where trust changes nothing.
    if not (dotenv or project.parent.exists() or _last(layers, "general.defaultApprovalMode")):
        changed["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    return Launch(
        arguments=[
            *("-p", PROMPT, "--model", "gemini-2.5-flash", "--allowed-tools", _TOOL),
            *("--extensions", "none", "--allowed-mcp-server-names", scene.key),
        ],
        inherited=os.environ,
        usual=usual,
        changed=changed,
        litter=[scene.folder / name for name in _PLACEHOLDERS],
        ways_out=_ways_out,
        has_hooks=any(layer.get("hooks") for layer in layers),
    )


def _ways_out(request: Json) -> list[str]:
    offered = at(_shell_tool(request), "parametersJsonSchema.properties.additional_permissions")
    policy = read(Path.home() / ".gemini/policies/sandbox.toml")
    # It falls back on its defaults unless each mode is whole.
    is_closed = all(
        at(mode, "allowOverrides") is False
        and isinstance(mode.get("approvedTools"), list)
        and all(isinstance(mode.get(key), bool) for key in ("network", "readonly"))
        for mode in (at(policy, f"modes.{name}", dict) for name in _MODES)
    )
    return ["allowOverrides"] if offered and not is_closed else []


def _last(layers: list[Json], key: str) -> object:
    return next((value for one in reversed(layers) if (value := at(one, key)) is not None), None)


def _dotenv(folder: Path, layers: list[Json]) -> Path | None:
    """The one file of variables that it loads."""
    home, takes_local = _home(), not _last(layers, "advanced.ignoreLocalEnv")
    files = (
        one / name
        for one in (folder, *folder.parents, home)
        for name in (".gemini/.env", ".env")
        if name != ".env" or takes_local or one == home
    )
    return next(filter(os.path.exists, files), None)


def _assigned_in(dotenv: Path | None) -> dict[str, str]:
    """Only the variables that the relay acts on. The agent loads the others by itself."""
    text = dotenv.read_text(errors="replace") if dotenv and dotenv.is_file() else ""
    return {
        name: quoted or bare.strip()
        for name, _, quoted, bare in _ASSIGNMENT.findall(text)
        if re.fullmatch("GEMINI_(?:API_KEY|SANDBOX)|(?i:(?:https?|no)_proxy)", name)
    }


def _shell_tool(request: Json) -> Json | None:
    groups = at(request, "tools", list)
    tools = (tool for group in groups for tool in at(group, "functionDeclarations", list))
    return next((tool for tool in tools if at(tool, "name") == _TOOL), None)


def _reply(part: Json) -> list[Json]:
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def _call(request: Json, command: str) -> list[Json] | None:
    call = {"functionCall": {"name": _TOOL, "args": {"command": command}}}
    return _reply(call) if _shell_tool(request) else None


def _result(request: Json) -> object:
    parts = (one for turn in at(request, "contents", list) for one in at(turn, "parts", list))
    return next(filter(None, (at(one, "functionResponse.response") for one in parts)), None)


AGENT = Agent(
    tested="0.72",
    real_folder=lambda: _home() / ".gemini",
    launch=_launch,
    call=_call,
    farewell=_reply({"text": "."}),
    result=_result,
    inner=".gemini",
)
