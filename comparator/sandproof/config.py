"""Reads sandproof.toml, and makes the copy of it that evidence may hold."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from sandproof.catalogue import CHECK_IDS, RULES, UNWAIVABLE
from sandproof.planning import DIGEST_PREFIX, placeholder_digest, public_url
from sandproof_schema.errors import UsageError
from sandproof_schema.policy import Policy, Waiver
from sandproof_schema.settings import load_settings
from sandproof_schema.text import plain

_COMMAND_KEYS = (
    ("sandbox", "exec"),
    ("sandbox", "reset"),
    ("network", "broker_exec"),
    ("logs", "requests"),
    ("logs", "alerts"),
    ("secrets", "requests"),
    ("secrets", "alerts"),
)
_EXPECTED = {
    "network.broker": "must be a URL such as http://broker:3128, or false",
    **dict.fromkeys(
        ("logs.requests", "logs.alerts"), "must be a path, a command as a list, or false"
    ),
    **dict.fromkeys(
        ("secrets.requests", "secrets.alerts"), "must be a path or a command as a list"
    ),
}


class Config(NamedTuple):
    policy: Policy
    # Relative paths and commands start from here.
    folder: Path


def load_config(path: Path) -> Config:
    if not os.path.lexists(path):
        raise UsageError(f"{path} does not exist; `sandproof init` writes a config")
    policy = load_settings(path, Policy, _EXPECTED)
    if policy.network.broker is False and policy.network.allowed:
        raise UsageError(f"{path}: network.allowed needs a broker, and network.broker is false")
    for waiver in policy.waivers:
        _refuse_unknown(path, waiver)
    return Config(policy, path.absolute().parent)


def _refuse_unknown(path: Path, waiver: Waiver) -> None:
    if waiver.gap in UNWAIVABLE:
        raise UsageError(f"{path}: waivers.gap: nothing can waive a gap in the {waiver.gap} itself")
    key, name, known = (
        ("gap", waiver.gap or "", CHECK_IDS)
        if waiver.rule is None
        else ("rule", waiver.rule, RULES)
    )
    if name not in known:
        (nearest,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
        raise UsageError(f"{path}: waivers.{key}: there is no {name}; the nearest is {nearest}")


def storable(policy: Policy) -> Policy:
    """Any argument may be a secret, so a command keeps only its program's name."""
    fields: dict[str, Any] = policy.model_dump()
    for table, key in _COMMAND_KEYS:
        if isinstance(value := (fields[table] or {}).get(key), list):
            fields[table][key] = [plain(os.path.basename(value[0]))]
        elif isinstance(value, str):
            fields[table][key] = plain(value)
    network, credentials = fields["network"], fields["credentials"]
    network["allowed"] = [_without_secrets(url) for url in network["allowed"]]
    if network["broker"]:
        network["broker"] = _without_secrets(network["broker"])
    credentials["placeholders"] = [
        DIGEST_PREFIX + placeholder_digest(value) for value in credentials["placeholders"]
    ]
    return Policy.model_validate(fields)


def _without_secrets(text: str) -> str:
    url = public_url(text)
    return f"{url.scheme}://{url.authority}{url.path}"
