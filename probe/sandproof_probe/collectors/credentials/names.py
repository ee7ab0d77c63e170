"""What a setting's name and value say about whether it holds a secret."""

import re
from functools import lru_cache
from typing import Literal

Telling = Literal["password", "token", "key", "possible secret"]

HINTS = (
    *("pass", "pw", "psk", "mnemonic", "secret", "token", "bearer"),
    *("key", "auth", "cred", "pat", "cookie"),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CHOSEN_ENDINGS = ("password", "passwd", "passphrase", "passcode")
_PASSWORD_ENDINGS = (*_CHOSEN_ENDINGS, "secret")
# Not any word with such an ending: bypass, compass, askpass, oldpwd.
_PASSWORD_WORD = (
    r"(?:admin|bind|db|ftp|key|ldap|mail|mysql|pg|proxy|redis|require|root|smtp|sql|ssh|store|user"
    r"|vnc)?(?:pass|pwd|pw)|psk|mnemonic"
)
_TOKEN_ENDINGS = ("token", "apikey", "accesskey", "secretkey", "privatekey", "accountkey")
_TOKEN_KEYS = frozenset({"api", "access", "private", "signing", "encryption", "master"})
_KEY_WORDS = frozenset(
    {"key", "auth", "authorization", "credential", "credentials", "creds", "pat", "cookie"}
    | {"passwords", "secrets", "tokens", "bearer"}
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
    version window addr proto http https grpc metrics stdin hasher class cap counter
    complexity iterations margin period rate rounds mechanism style flow kind status date timestamp
    created updated issued refreshed rotated expired
    selector label annotation reference template filter suffix description title hint message error
    attribute property claim column parameter option setting encoder generator validator resolver
    handler lookup rotation generation creation duration strength rule schema image tag volume
    resource engine plugin module function script link page route view form
    """.split()  # noqa: SIM905
)
# With these, not even a random value is a secret.
_IDENTIFIERS = frozenset({"id", "ids", "fingerprint", "sha", "md", "checksum", "name", "address"})
_PUBLIC_WORDS = frozenset({"public", "publishable", "pub", "idempotency"})
_SETTING_WORDS = frozenset(
    {"max", "min", "num", "disable", "enable", "use", "skip", "no", "ask", "require"}
    | {"eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "per"}
)
_HARMLESS_KEYS = frozenset(
    {"gpg", "pgp", "cache", "sort", "partition", "primary", "routing"}
    | {"host", "object", "apt", "repo", "sha", "checksum", "project", "kms", "step"}
)
# Go, Jinja and their kin, ERB and EJS, the shell and Terraform, and Ruby, Puppet and Octopus.
EXPRESSION_STARTS = ("{{", "{%", "{# ", "<%", "${", "#{", "%{")
EXPRESSION = (
    r"\$?\{\{[^{}]{0,1000}(?:\{[^{}]{0,200}\}[^{}]{0,200}){0,9}\}\}"
    r"|\{%[-+ ][^%]{0,1000}%\}|\{# [^#]{0,1000}#\}|<%[-=# ][^%]{0,1000}%>"
    r"|[$#%]\{ ?[A-Za-z_@][\w.-]*(?:[-:=?(\[ /#%](?:[^{}\n]|\{[^{}\n]*\}){0,300})?\}"
)
_BLANK = rf"{EXPRESSION}|\$\([A-Za-z_][\w.-]*[ )]|%\(\w+\)s|(?<=[-_.:/])\$[A-Z_]{{3}}"
_NO_VALUE = re.compile(
    r"""true|false|yes|no|on|off|none|null|nil|unset|undefined|disabled|enabled|auto|n/a|\d\d?
    |\d{1,4}(?:[dhms]|ms|[kmg]i?b?)|\#|strict|optional|required
    |(?:[a-z]{1,10}[-_]){0,3}x{3,}|\*+|\.+|-+|[|>][+-]?|[\[{<]+(?:[\w.-]*|["'].*|.*[\]}>])
    |[^\w\s]{1,3}|\(\(.*\)\)|\(\([\w./-]+|__[\w.]+__|@[\w.-]+@|`[a-z]+(?:[ `].*)?
    |\$env:\w+|\$\$[({].*|!(?:secret|ref|sub|getatt|importvalue|env|env_var|var|include|unsafe|!\w+)
    |[\w.:]{0,40}(?:env|environ|fetch|get|lookup|file|secret|config|var|credentials|dig)
        [(\[](?:["':$].*|[a-z_.]{3,}[)\]])?
    |(?:\.values|var|local|module|data|secrets|process\.env)\.[a-z_][a-z_.\d]*
    |%.*%|%[sv]|%\(.*|\$[({].*|\$(?-i:[A-Z_][A-Z_0-9]*|\d)
    |(?:your|insert|enter|replace)[-_ ].*|.*(?:placeholder|redacted|[-_]here|examplekey)
    |(?:[a-z0-9]{1,12}[-_ .:]){0,6}(?:placeholder|dummy|fake|not[-_ ]a[-_ ](?:real|secret)
        |replace[-_ ]?me)(?:[-_ .:]{1,2}[a-z0-9]{1,12}){0,8}!?
    |placeholder[-_:]\S*
    |dummy|example|todo|empty|unused|not[-_ ]?(?:needed|required|used|set)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_DAY = r"(?:19|20)\d\d[-/][01]\d[-/][0-3]\d|[0-3]?\d[/.][0-3]?\d[/.]20\d\d"
_MOMENT = rf"(?:{_DAY})[T ]\d\d:\d\d[\d:.,]* ?(?:Z|UTC|[+-][\d:]+)?|\w{{3}}, \d\d? \w{{3}} 20.*"
# Facts about a token, though someone might choose one as a password.
_NO_TOKEN = rf"(?i){_DAY}|1\d{{9}}(?:\d{{3}}|\.\d+)?|bearer|basic|digest|oauth2?|oidc|jwt|header"
# Beside a telling name in a manifest or in code: a version, a public key, a digest, an expression.
_NOT_GENERATED = (
    r"[~^=v]*\d+\.\d+\.|(?:workspace|npm|file|link|github):|ssh-|pk_|sha\d+[:-]"
    r"|process\.env\.|import\.meta\.|(?:[a-z_]+\.)*[A-Z][A-Z0-9]{0,15}(?:_[A-Z0-9]{1,16})+$"
    r"|\$?[a-z_][a-z_0-9]*(?:\.[a-z_][a-z_0-9]*)*(?:\[|\.(?:[A-Za-z_]+|[a-z0-9]+_[a-z_0-9]+)$)"
    r"|\$[a-z_]+\d?$|\$[a-z]+_[a-z]+"
)
_SHORT_PASSWORD = r"(?=.*\d)(?=.*[A-Za-z])(?![a-z0-9]+[-_:]|.*\$\w{3})[!#-'*+.-;=?-Z^-z~-]{8,}"
# Words with separators between them, or an OpenPGP fingerprint.
_PART = r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}|ID)*\d{0,4}|k8s|v\d[a-z]{4,5}\d|\d{1,4}|\*\*?)"
_LABEL = rf"{_PART}(?:[-_./:+]{_PART})+|(?:0x)?[0-9A-F]{{40}}"
_PHRASE = rf"{_PART}(?:[-_./:,=! ]{{1,2}}{_PART}){{2,}}"
# Words in camel case, as an API's description has under `result_key`.
_IDENTIFIER = r"(?=.*[A-Z][a-z]{3})[a-z]*(?:\.?[A-Z]{1,5}(?:[a-z]{1,14}|\d\d?))+[A-Z]{0,5}(?<!\d)"
_PATH = re.compile(r"(?:~|\.\.?)?(?:/[a-z0-9_.@-][\w.@-]*)+/?")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s()<>{}]{12,}|(?=.*[a-z])(?=.+[A-Z])[\w+/]{20,}=*")


@lru_cache(maxsize=4096)
def telling(name: str) -> Telling | None:
    lowered = name.lower()
    if not any(hint in lowered for hint in HINTS):
        return None
    words = [word.lower() for word in _WORD.findall(name)]
    kind = _kind(words) if words else None
    if not kind or words[-1] in _IDENTIFIERS or (kind == "key" and "site" in words):
        return None
    if _PUBLIC_WORDS.intersection(words) and kind != "password":
        return None
    is_harmless_key = kind == "key" and _HARMLESS_KEYS.intersection(words)
    is_about = not _ABOUT.isdisjoint((words[-1], words[-1].removesuffix("s")))
    if is_harmless_key or is_about or _SETTING_WORDS.intersection(words):
        return "possible secret"
    # In a chart, these name a Secret or the entry that a password has in one.
    is_pointer = {"existing", "secret"} <= set(words) or words[-2:] == ["password", "key"]
    return "key" if is_pointer else kind


def _kind(words: list[str]) -> Telling | None:
    last = words[-1]
    if re.fullmatch(_PASSWORD_WORD, last) or any(
        word.endswith(_PASSWORD_ENDINGS) for word in words
    ):
        return "password"
    if any(word.endswith(_TOKEN_ENDINGS) for word in words):
        return "token"
    if "key" in words and _TOKEN_KEYS.intersection(words):
        return "key" if _HARMLESS_KEYS.intersection(words) and "private" not in words else "token"
    is_several = last == "keys" and _TOKEN_KEYS.intersection(words)
    return "key" if is_several or _KEY_WORDS.intersection(words) else None


def describes(name: str, value: str) -> bool:
    """A phrase, under a name whose last word is no secret's: `secretWatchList: a.io/b,c.io/d2`."""
    words = [word.lower() for word in _WORD.findall(name)]
    # People choose phrases as passwords, so there only a last word in _ABOUT excuses one.
    if any(word.endswith(_CHOSEN_ENDINGS) for word in words):
        return False
    return re.fullmatch(_PHRASE, value[:200]) is not None and not _kind(words[-1:])


def is_stand_in(value: str) -> bool:
    """Empty, a switch, or a template's blank."""
    if not value or _NO_VALUE.fullmatch(value):
        return True
    # A variable or a YAML alias, with a name such as the setting's own. Passwords use $ for S.
    if re.fullmatch(r"(?!\$(?:uper|ec|trong))[$*&][A-Za-z_][A-Za-z_.-]*", value):
        return telling(value) is not None
    return not _spelled_out(value)


def _spelled_out(value: str) -> str:
    """The value, or if a template completes it, its start where that is a secret by itself."""
    if not (blank := re.search(_BLANK, value[:300])):
        return value
    start = value[: blank.start()]
    return start if is_random(start) or is_short_password(start) else ""


def is_opaque(value: str) -> bool:
    """Looks generated rather than written."""
    # Some languages write no blanks between their words.
    is_prose = 2 * len(value.encode("ascii", "ignore")) < len(value)
    return not is_prose and _OPAQUE.fullmatch(value[:200]) is not None


def _is_path(value: str) -> bool:
    """Base64 may start with a slash too, but has far more capitals."""
    if not _PATH.fullmatch(value[:300]):
        return False
    return not value.replace("/", "").isalnum() or sum(map(str.isupper, value)) < 8


def is_random(value: str) -> bool:
    """Stronger than opaque: no word, checksum or fingerprint looks like this."""
    value = value[:200]
    if not re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])\w[\w+/=~-]{19,}", value):
        return False
    # In base62 the class of character changes at about 62 % of steps, and in camel case at 35 %.
    return len(re.findall(r"[a-z]+|[A-Z]+|\d+", value)) > 0.42 * len(value)


def holds_secret(kind: Telling, value: str, *, wary: bool) -> bool:
    """`wary` is for files that are not meant for secrets, where a plain word is no evidence."""
    if is_stand_in(value) or "://" in value or _is_path(value):
        return False
    value = _spelled_out(value)
    if re.fullmatch(_MOMENT, value) or (kind != "password" and re.fullmatch(_NO_TOKEN, value)):
        return False
    if not wary and kind in ("password", "token"):
        return kind == "password" or not (value.isdigit() and len(value) < 8)
    if re.match(_NOT_GENERATED, value):
        return False
    is_identifier = wary and kind != "password" and re.fullmatch(_IDENTIFIER, value[:200])
    if is_identifier or kind == "possible secret":
        return is_random(value)
    if kind == "key":
        # Most things called a key are labels. A variable's label may still say that it is secret.
        is_label = re.fullmatch(_LABEL, value[:200]) and (wary or not telling(value))
        return is_opaque(value.partition(";")[0]) and not is_label
    return is_opaque(value) or (kind == "password" and is_short_password(value))


def is_short_password(value: str) -> bool:
    return re.fullmatch(_SHORT_PASSWORD, value[:200]) is not None
