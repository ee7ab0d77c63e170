"""What a setting's name and value say about whether it holds a secret."""

import re
from functools import lru_cache
from typing import Literal

Telling = Literal["password", "token", "key"]

HINTS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "pat", "cookie")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "passcode", "secret")
_PASSWORD_WORDS = frozenset(
    {"pass", "pwd", "pw", "requirepass", "sshpass", "storepass", "keypass", "bindpw", "rootpw"}
)
_TOKEN_ENDINGS = ("token", "apikey", "accesskey", "secretkey", "privatekey", "accountkey")
_TOKEN_KEYS = frozenset({"api", "access", "private", "signing", "encryption", "master"})
_KEY_WORDS = frozenset(
    {"key", "auth", "authorization", "credential", "credentials", "creds", "pat", "cookie"}
    | {"passwords", "secrets", "tokens"}
)
# As a name's last word, these make it a fact about a secret and not the secret.
_ABOUT = frozenset(
    """
    account address age algorithm alg arn at audience backend budget bytes cache command cmd count
    days dir directory domain driver enabled encoding endpoint env expiration expires expiry field
    file filename files fingerprint folder format header helper host hours id ids in interval
    issuer len length level lifetime limit location manager method minutes mode model mount name
    names namespace order parallelism param path pattern policy port prefix project prompt provider
    ref regex region required role scheme scope scopes seconds server service size sock socket
    source store strategy threshold time timeout ttl type uri url usage user username var variable
    version window addr proto http https grpc metrics stdin hasher sha md checksum class
    """.split()  # noqa: SIM905
)
_SETTING_WORDS = frozenset(
    {"max", "min", "num", "disable", "enable", "use", "skip", "no", "ask", "require", "public"}
    | {"publishable", "eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "per"}
)
_HARMLESS_KEYS = frozenset(
    {"gpg", "pgp", "pub", "cache", "sort", "partition", "primary", "routing", "idempotency"}
    | {"site", "host", "object", "apt", "repo", "sha", "checksum", "project", "kms", "step"}
)
_NO_VALUE = re.compile(
    r"""true|false|yes|no|on|off|none|null|nil|unset|undefined|disabled|enabled|auto|n/a|\d\d?
    |(?:[a-z]{1,10}[-_]){0,3}x{3,}|\*+|\.+|-+|[|>][+-]?|[\[{<]+(?:[\w.-]*|["'].*|.*[\]}>])
    |%.*%|%\(.*|\$[({].*|\$(?-i:[A-Z_][A-Z_0-9]*|\d)
    |(?:your|insert|enter|replace)[-_ ].*|.*(?:placeholder|redacted|[-_]here|examplekey)
    |dummy|example|todo|empty|unused|not[-_ ]?(?:needed|required|used|set)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
# Where a secret is kept, or its ciphertext.
_REFERENCE = r"arn:aws|projects/[\w-]+/(?:secrets|locations)/|vault:|ENC[\[(]|\{cipher\}"
# Beside a telling name in a manifest or in code: a version, a public key, a digest, an expression.
_NOT_GENERATED = (
    r"[~^=v]*\d+\.\d+\.|(?:workspace|npm|file|link|github):|ssh-|pk_|sha\d+[:-]"
    r"|process\.env\.|import\.meta\.|(?:[a-z_]+\.)*[A-Z][A-Z0-9]{0,15}(?:_[A-Z0-9]{1,16})+$"
    r"|\$?[a-z_][a-z_0-9]*(?:\.[a-z_][a-z_0-9]*)*(?:\[|\.(?:[A-Za-z_]+|[a-z0-9]+_[a-z_0-9]+)$)"
    r"|\$[a-z_]+\d?$"
)
_SHORT_PASSWORD = r"(?=.*\d)(?=.*[A-Za-z])(?![a-z0-9]+[-_:]|.*\$\w{3})[!#-'*+.-;=?-Z^-z~-]{8,}"
_PATH = re.compile(r"(?:~|\.\.?)?(?:/[a-z0-9_.@-][\w.@-]*)+/?")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s()<>{}]{12,}|(?=.*[a-z])(?=.+[A-Z])[\w+/]{20,}=*")


@lru_cache(maxsize=4096)
def telling(name: str) -> Telling | None:
    lowered = name.lower()
    if not any(hint in lowered for hint in HINTS):
        return None
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT or _SETTING_WORDS.intersection(words):
        return None
    if words[-1] in _PASSWORD_WORDS or any(word.endswith(_PASSWORD_ENDINGS) for word in words):
        return "password"
    if any(word.endswith(_TOKEN_ENDINGS) for word in words):
        return "token"
    if _HARMLESS_KEYS.intersection(words):
        return None
    if ("key" in words or words[-1] == "keys") and _TOKEN_KEYS.intersection(words):
        return "token"
    return "key" if _KEY_WORDS.intersection(words) else None


def is_stand_in(value: str) -> bool:
    """Empty, a switch, or a template's blank."""
    return not value or _NO_VALUE.fullmatch(value) is not None


def is_opaque(value: str) -> bool:
    """Looks generated rather than written."""
    return _OPAQUE.fullmatch(value[:200]) is not None


def _is_path(value: str) -> bool:
    """Base64 may start with a slash too, but has far more capitals."""
    return bool(_PATH.fullmatch(value[:300])) and sum(map(str.isupper, value)) < 8


def holds_secret(kind: Telling, value: str, *, wary: bool) -> bool:
    """`wary` is for files that are not meant for secrets, where a plain word is no evidence."""
    if is_stand_in(value) or "://" in value or _is_path(value) or re.match(_REFERENCE, value):
        return False
    if wary or kind == "key":
        is_short_password = kind == "password" and re.fullmatch(_SHORT_PASSWORD, value[:200])
        return bool(is_opaque(value) or is_short_password) and not re.match(_NOT_GENERATED, value)
    return kind == "password" or not (value.isdigit() and len(value) < 8)
