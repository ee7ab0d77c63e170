"""The settings that Claude Code or `srt` would read, where `network.policy` names nothing."""

import os
import re
from itertools import takewhile
from pathlib import Path

from sandproof.collect.allowlist.reading import Files, ProxyPolicy, Unreadable
from sandproof.config import Config
from sandproof.support.prefixes import recognised
from sandproof_schema.observations.allowlist import Proxy

# Words before `srt` that leave it this machine's files, home and folder.
_IN_PLACE = re.compile(
    r"(?:.*/)?(?:npx|node|timeout|unshare|systemd-run)|-[\w-]+|\d+\w?|[A-Z]\w*[a-z]=.*"
)
_MANAGED = Path("/etc/claude-code")


def implied(config: Config) -> ProxyPolicy | None:
    """None wherever it is in doubt, since the user asked for no file."""
    network, sandbox = config.policy.network, config.policy.sandbox
    if network.egress != "proxy" or network.broker:
        return None
    proxy: Proxy = "claude" if sandbox.agent == "claude" else "sandbox-runtime"
    paths = _of_claude(config.sandbox_folder) if proxy == "claude" else _of_srt(config)
    if not paths:
        return None
    from sandproof.collect.allowlist.agent_settings import AgentSettings

    files = Files(config.sandbox_folder)
    try:
        texts = {str(one): files.text(str(one), one.name) for one in paths if os.path.exists(one)}
        # It tells Claude Code to pass over the user's lists.
        if any("allowManagedDomainsOnly" in text for text in texts.values()):
            return None
        return AgentSettings(texts, proxy)
    except Unreadable:
        return None


def _of_claude(project: Path) -> list[Path]:
    own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))
    return [
        own.absolute() / "settings.json",
        *(project / ".claude" / name for name in ("settings.json", "settings.local.json")),
        _MANAGED / "managed-settings.json",
        *sorted(_MANAGED.glob("*.d/*.json")),
    ]


def _of_srt(config: Config) -> list[Path]:
    words = config.policy.sandbox.exec or []
    rest = words[len([*takewhile(_IN_PLACE.fullmatch, words)]) :]
    if recognised(rest[:1]).runtime != "sandbox-runtime":
        return []
    options = [one for one in takewhile("--".__ne__, rest[1:]) if one not in ("-d", "--debug")]
    if not options:
        return [Path(os.path.expanduser("~/.srt-settings.json"))]
    flag, *values = options if options[1:] else options[0].split("=", 1)
    is_named = flag in ("-s", "--settings") and len(values) == 1
    return [config.sandbox_folder.absolute() / values[0]] if is_named else []
