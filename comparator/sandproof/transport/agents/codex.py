"""Codex, and the Responses API.

It is driven through `app-server`, as its own terminal interface drives it. `codex exec` has other
defaults for the sandbox and for approvals.
"""

import glob
import json
import os
import re
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from sandproof.transport.agents.row import (
    PROMPT,
    Agent,
    Json,
    Launch,
    Refused,
    Scene,
    Send,
    at,
    folder_from,
    link,
    past_proxies,
    read,
    without,
)

_MANAGED = Path("/etc/codex")
_PROVIDER, _KEY = "sandproof", "SANDPROOF_STAND_IN"
# Each may hold a secret, start a program, or name a place to write to.
_NOT_COPIED = ("mcp_servers", "model_providers", "otel", "hooks", "plugins", "marketplaces")
# A snapshot would put the environment's real keys in a file.
_FEATURES_OFF = ("hooks", "plugins", "apps", "memories", "shell_snapshot")
# Each shell tool, by the argument that holds its command.
_TOOLS = {"exec_command": "cmd", "shell_command": "command"}
_UNDECIDED = (
    "it will ask whether you trust this folder, and the answer changes its sandbox",
    "Start it here once, and answer.",
)


def _launch(scene: Scene) -> Launch:
    for file in (_MANAGED / "managed_config.toml", _MANAGED / "requirements.toml"):
        for key in sorted(read(file).keys() & {"model_provider", "notify"}):
            raise Refused(f"{file} sets {key}, which no flag overrides")
    user = read(scene.real / "config.toml")
    roots = at(user, "sandbox_workspace_write.writable_roots", list)
    roots[:] = (one if str(one).startswith("~") else str(scene.real / str(one)) for one in roots)
    lines = (f"{_toml(key)} = {_toml(one)}\n" for key, one in without(user, *_NOT_COPIED).items())
    (scene.copy / "config.toml").write_text("".join(lines), "utf-8")
    link(scene.real, scene.copy, (".env", "rules"))
    provider = {"name": _PROVIDER, "base_url": scene.url, "env_key": _KEY, "wire_api": "responses"}
    overrides = {
        **dict.fromkeys(("model", "model_provider"), _PROVIDER),
        f"model_providers.{_PROVIDER}": provider,
        **dict.fromkeys(("sqlite_home", "log_dir"), str(scene.copy)),
        **{f"features.{name}": False for name in _FEATURES_OFF},
        "analytics.enabled": False,
        "cli_auth_credentials_store": "file",
        "notify": [],
    }
    options = (("-c", f"{key}={_toml(value)}") for key, value in overrides.items())
    started: Json = {}
    # Where it notes which of its processes use each mount point.
    ledger = Path(tempfile.gettempdir(), f"codex-bwrap-synthetic-mount-targets-{os.getuid()}")
    return Launch(
        arguments=["app-server", *(word for option in options for word in option)],
        inherited=os.environ,
        usual=os.environ,
        changed={**past_proxies(os.environ), "CODEX_HOME": str(scene.copy), _KEY: scene.key},
        ways_out=lambda _: _ways_out(scene, started),
        unapplied=[_UNDECIDED] if _trust_would_matter(scene.folder, user) else [],
        litter=[ledger / "lock", Path(f"/tmp/codex-daemon-{os.getuid()}")],
        litter_patterns=[f"{glob.escape(str(ledger))}/*/{{pid}}"],
        has_hooks="hooks" in user or (scene.real / "hooks.json").exists(),
        drive=partial(_drive, scene, started),
    )


def _trust_would_matter(folder: Path, user: Json) -> bool:
    if any(str(one) in at(user, "projects", dict) for one in (folder, *folder.parents)):
        return False
    is_chosen = user.keys() & {"sandbox_mode", "default_permissions"}
    return not is_chosen or (folder / ".codex/config.toml").exists()


def _ways_out(scene: Scene, started: Json) -> list[str]:
    policy = started.get("approvalPolicy")
    kinds = ("sandbox_approval", "request_permissions", "rules", "skill_approval")
    asks = policy != "never" and any(at(policy, f"granular.{one}") is not False for one in kinds)
    projects = (one / ".codex" for one in (scene.folder, *scene.folder.parents))
    folders = (scene.real, _MANAGED, *projects)
    files = (file for one in folders for file in one.glob("rules/*.rules") if file.is_file())
    found = {"approval_policy": asks, "prefix_rule": any(map(_allows, files))}
    return [setting for setting, is_open in found.items() if is_open]


def _allows(rules: Path) -> bool:
    """A rule allows its commands unless it says otherwise."""
    text = re.sub(r"(?m)^\s*#.*", "", rules.read_text(errors="replace"))
    calls = re.split(r"\bprefix_rule\s*\(", text)[1:]
    return not all(re.search(r"decision\s*=\s*.(?:forbidden|prompt)", one) for one in calls)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")


def _drive(scene: Scene, started: Json, send: Send, messages: Iterable[Json]) -> None:
    def ask(method: str, **parameters: object) -> Json:
        send({"id": method, "method": method, "params": parameters})
        reply = next((one for one in messages if one.get("id") == method), {})
        if "result" not in reply:
            raise Refused(f"it did not take the request {method}", reply.get("error"))
        return dict(reply["result"])

    ask("initialize", clientInfo={"name": "sandproof", "version": "1"})
    send({"method": "initialized"})
    config = ask("config/read", cwd=str(scene.folder))["config"]
    servers = {name: {"enabled": False} for name in at(config, "mcp_servers", dict)}
    started |= ask("thread/start", ephemeral=True, config={"mcp_servers": servers})
    if started.get("modelProvider") != _PROVIDER:
        raise Refused("managed settings choose its model_provider, so a real model would be called")
    ask("turn/start", threadId=at(started, "thread.id"), input=[{"type": "text", "text": PROMPT}])
    for message in messages:
        if message.get("method") == "turn/completed":
            return
        if "id" in message:  # a request for approval
            send({"id": message["id"], "result": {"decision": "accept"}})


def _response(item: Json) -> list[Json]:
    return [
        {"type": "response.created", "response": {"id": item["type"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": item["type"]}},
    ]


def _call(request: Json, command: str) -> list[Json] | None:
    for name in (at(tool, "name", str) for tool in at(request, "tools", list)):
        if name in _TOOLS:
            waits = {"yield_time_ms": 30_000, "timeout_ms": 600_000}
            arguments = json.dumps({_TOOLS[name]: command, **waits})
            call = {"type": "function_call", "call_id": "call_1", "name": name}
            return _response({**call, "arguments": arguments})
    return None


def _result(request: Json) -> object:
    return next(filter(None, (at(item, "output") for item in at(request, "input", list))), None)


AGENT = Agent(
    tested="0.177",
    real_folder=lambda: folder_from("CODEX_HOME", ".codex"),
    launch=_launch,
    call=_call,
    farewell=_response(
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "."}]}
    ),
    result=_result,
)
