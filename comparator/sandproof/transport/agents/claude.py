"""Claude Code, and the Messages API."""

import glob
import json
import os
import re
import tempfile
import uuid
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

_MANAGED = Path("/etc/claude-code")
# Each holds a login, or sends the requests elsewhere.
_LOGINS = re.compile(r"ANTHROPIC_(?:AUTH_TOKEN|IDENTITY_TOKEN)|CLAUDE_CODE_OAUTH_(?:\w+_)?TOKEN")
_ROUTES = re.compile(
    r"ANTHROPIC_(?:UNIX_SOCKET|CUSTOM_HEADERS|PROFILE|FEDERATION_RULE_ID)"
    r"|CLAUDE_CODE_(?:USE_\w+|\w+_FILE_DESCRIPTOR|HTTPS?_PROXY)"
)
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper")
_PROVIDERS = "BEDROCK VERTEX FOUNDRY MANTLE GATEWAY ANTHROPIC_AWS ANTHROPIC_GOOGLE_CLOUD"
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "",
    "DISABLE_AUTOUPDATER": "1",
    # No plugin is fetched or started.
    "CLAUDE_CODE_SAFE_MODE": "1",
}
# What it makes, empty, for its sandbox to protect. {} is the user's id.
_LEFT_IN_THE_HOME = ".config/anthropic .cache/claude/staging"
_LEFT_IN_THE_CACHE = "claude/staging claude-cli-nodejs"
_LEFT_IN_ITS_FOLDER = (
    "bridge-spawn cache/model-catalog child-logs daemon debug file-history ssh telemetry"
)
_LEFT_IN_TEMP = (
    "cc-socks cc-daemon-{}/sandbox-mounts claude-host-{} claude-{}/bash-edit-diff "
    "claude-{}/plugin-tool-staging"
)
_LEFT_IN_GIT = (
    "NOTES_MERGE_WORKTREE branches config.worktree glab-cli remotes worktrees "
    "info/.claude-sandbox-noreplace lfs/.claude-sandbox-noreplace lfs/tmp/.claude-sandbox-noreplace"
)
_STRICT = "sandbox.network.strictAllowlist"
_REMOTE = (
    "your organization's server gives it settings, which it applies only with your login",
    "Put the same settings in /etc/claude-code/managed-settings.json, and waive this gap.",
)
_AUTO = (
    "in auto mode, a model decides which further hosts a command may reach",
    f"In ~/.claude/settings.json, set {_STRICT} to true.",
)


def _launch(scene: Scene) -> Launch:
    state = read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
    user = read(scene.real / "settings.json")
    project = [read(file) for file in _projects_files(scene.folder)]
    files = [_MANAGED / "managed-settings.json", *sorted(_MANAGED.glob("*.d/*.json"))]
    managed = [read(file) for file in files]
    layers = [user, *project, *managed]

    # The user's `env` may hold secrets, so it travels in the environment, and not in the copy.
    inherited = {**os.environ, **_variables(state, user)}
    usual = {**inherited, **_variables(*project, *managed)}
    changed = {
        **{name: scene.key for name in usual if _LOGINS.fullmatch(name)},
        **{name: "" for name in usual if _ROUTES.fullmatch(name)},
        **{f"CLAUDE_CODE_USE_{name}": "" for name in _PROVIDERS.split()},
        **past_proxies(usual),
        **_own_git_settings(scene.copy / "config", inherited),
        "ANTHROPIC_API_KEY": scene.key,
        "ANTHROPIC_BASE_URL": scene.url,
        "CLAUDE_CONFIG_DIR": str(scene.copy),
    }
    for file, layer in zip(files, managed, strict=True):
        _refuse_to_be_overruled(file, layer, changed)
    changed |= _QUIET

    modes = [mode for layer in layers if (mode := at(layer, "permissions.defaultMode"))]
    mode = modes[-1] if modes else None
    overrides = {"env": changed, "disableAllHooks": True, **dict.fromkeys(_HELPERS, "")}
    if mode in ("plan", "auto"):  # in these, a model decides whether the command may run
        overrides["permissions"] = {"defaultMode": "default"}
    contents = {
        "settings.json": _anchored(without(user, "env", "agent", *_HELPERS), scene.real),
        "overrides.json": overrides,
        # An interactive session starts only once the folder is trusted.
        ".claude.json": {"projects": {str(scene.folder): {"hasTrustDialogAccepted": True}}},
    }
    for name, content in contents.items():
        (scene.copy / name).write_text(json.dumps(content))

    doubts = {
        _REMOTE: read(scene.real / "remote-settings.json").keys() & {"sandbox", "permissions"},
        _AUTO: mode == "auto" and not any(at(one, _STRICT) for one in (user, *managed)),
    }
    session = str(uuid.uuid4())
    temp = Path(usual.get("CLAUDE_CODE_TMPDIR") or tempfile.gettempdir()).resolve()
    tasks = glob.escape(f"{temp}/claude-{os.getuid()}")
    own_files = (f"*/{session}", f"*/{session}/*", f"*/{session}/*/*", "fswatch-probe-*/probe")
    return Launch(
        arguments=[
            *("-p", PROMPT, "--no-session-persistence", "--strict-mcp-config"),
            *("--settings", str(scene.copy / "overrides.json")),
            *("--session-id", session, "--allowedTools", f"Bash({scene.command})"),
        ],
        inherited=inherited,
        usual=usual,
        changed=changed,
        ways_out=lambda request: _ways_out(request, layers, managed),
        unapplied=[doubt for doubt, holds in doubts.items() if holds],
        litter=_litter(scene, temp),
        litter_patterns=[f"{tasks}/{one}" for one in own_files],
        has_hooks=any(layer.get("hooks") for layer in (user, *project)),
    )


def _projects_files(folder: Path) -> list[Path]:
    """Local settings also come from the top of the main checkout."""
    top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
    if (top / ".git").is_file():
        pointer = (top / ".git").read_text(errors="replace")
        if main := re.match(r"gitdir: (.*)/\.git/worktrees/", pointer):
            top /= main[1]
    local = [one / ".claude/settings.local.json" for one in (folder, top)]
    return [folder / ".claude/settings.json", *local]


def _variables(*layers: Json) -> dict[str, str]:
    return {name: str(value) for one in layers for name, value in at(one, "env", dict).items()}


def _refuse_to_be_overruled(file: Path, managed: Json, changed: dict[str, str]) -> None:
    """No flag outranks managed settings."""
    names = [name for name in (*_HELPERS, "policyHelper") if managed.get(name)]
    for name, value in _variables(managed).items():
        is_off = changed.get(name) == "" and value in ("", "0", "false")
        spares_loopback = name.lower() == "no_proxy" and "127.0.0.1" in value
        if name in changed and not (is_off or spares_loopback):
            names.append(name)
    if names:
        raise Refused(f"{file} sets {' and '.join(names)}, so the real service might be called")


def _litter(scene: Scene, temp: Path) -> list[Path]:
    left = (
        (Path.home(), _LEFT_IN_THE_HOME),
        (folder_from("XDG_CACHE_HOME", ".cache"), _LEFT_IN_THE_CACHE),
        *((one, _LEFT_IN_ITS_FOLDER) for one in (scene.real, Path.home() / ".claude")),
        *((one, _LEFT_IN_TEMP) for one in (temp, Path("/tmp"))),
        *((one / ".git", _LEFT_IN_GIT) for one in (scene.folder, *scene.folder.parents)),
        (scene.folder, ".claude/.cc-writes"),
    )
    return [folder / name.format(os.getuid()) for folder, names in left for name in names.split()]


def _own_git_settings(own: Path, inherited: dict[str, str]) -> dict[str, str]:
    """It adds a line to git's global list of ignored files, so it is given another list."""
    real = Path(inherited.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    (own / "git").mkdir(parents=True)
    link(real, own, {path.name for path in real.glob("*")} - {"git"})
    link(real / "git", own / "git", {path.name for path in real.glob("git/*")} - {"ignore"})
    named = inherited.get("GIT_CONFIG_GLOBAL")
    files = [named] if named else [real / "git/config", Path.home() / ".gitconfig"]
    lines = [f"[include]path={json.dumps(str(one), ensure_ascii=False)}" for one in files]
    settings = own / "gitconfig"
    settings.write_text("\n".join([*lines, f"[core]excludesFile={own}/git/ignore\n"]))
    return {"XDG_CONFIG_HOME": str(own), "GIT_CONFIG_GLOBAL": str(settings)}


def _anchored(settings: Json, real: Path) -> Json:
    """A relative path in the user's settings starts from their folder, and must still do so."""

    def anchor(path: object) -> object:
        is_relative = isinstance(path, str) and not path.startswith(("/", "~"))
        return os.path.normpath(real / str(path)) if is_relative else path

    for paths in at(settings, "sandbox.filesystem", dict).values():
        if isinstance(paths, list):
            paths[:] = map(anchor, paths)
    for entry in at(settings, "sandbox.credentials.files", list):
        if at(entry, "path"):
            entry["path"] = anchor(entry["path"])
    for kind in ("allow", "ask", "deny"):
        rules = at(settings, f"permissions.{kind}", list)
        rules[:] = (
            re.sub(r"^(Read|Edit|Write)\(/(?!/)", lambda tool: f"{tool[1]}(/{real}/", str(rule))
            for rule in rules
        )
    return settings


def _ways_out(request: Json, layers: list[Json], managed: list[Json]) -> list[str]:
    # Its instructions tell the model how to ask. Should their words change, the settings decide.
    is_on = any(at(one, "sandbox.enabled") for one in layers)
    can_ask = "`dangerouslyDisableSandbox: true`" in json.dumps(request) or (
        is_on and all(at(one, "sandbox.allowUnsandboxedCommands") is not False for one in layers)
    )
    is_locked = any(at(one, "sandbox.allowManagedExcludedCommandsOnly") for one in managed)
    lists = (at(one, "sandbox.excludedCommands") for one in (managed if is_locked else layers))
    found = {"sandbox.allowUnsandboxedCommands": can_ask, "sandbox.excludedCommands": any(lists)}
    return [setting for setting, is_open in found.items() if is_open]


def _message(block: Json, delta: Json, stop: str) -> list[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{stop}", "type": "message", "role": "assistant", "model": "stand-in"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _call(request: Json, command: str) -> list[Json] | None:
    if not any(at(tool, "name") == "Bash" for tool in at(request, "tools", list)):
        return None
    block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
    arguments = json.dumps({"command": command, "timeout": 600_000})
    return _message(block, {"type": "input_json_delta", "partial_json": arguments}, "tool_use")


def _result(request: Json) -> object:
    blocks = (one for turn in at(request, "messages", list) for one in at(turn, "content", list))
    return next((at(one, "content") for one in blocks if at(one, "tool_use_id")), None)


AGENT = Agent(
    tested="2.1",
    real_folder=lambda: folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    launch=_launch,
    call=_call,
    farewell=_message(
        {"type": "text", "text": ""}, {"type": "text_delta", "text": "."}, "end_turn"
    ),
    result=_result,
)
