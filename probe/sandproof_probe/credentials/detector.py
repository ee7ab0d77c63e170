"""Finds secrets in text. Callers learn each one's kind; its value is kept only for scrubbing."""

import os
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from sandproof_probe.credentials import names
from sandproof_probe.network.proxies import Proxies
from sandproof_schema.shapes import URL_LOGIN, tokens_in

Found = Iterator[tuple[str, str]]  # kind and value

_NAME = r"(?<![\w./@-])(?P<name>[\w.-]{1,80})"
_VALUE = r"""(?=(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"',;&<]{1,4096})))"""
# NAME=value and JSON; a flag and its argument; in a file, YAML and XML too.
_INLINE_SETTING = rf"""{_NAME}(?:[ \t]*=|["'][ \t]*:)[ \t]*{_VALUE}"""
_FLAG = rf"(?<!\S)--?(?P<name>[\w-]{{2,80}}) (?!-){_VALUE}"
_FILE_SETTING = rf"""{_NAME}["']?[ \t]*[:=>][ \t]*{_VALUE}"""
_AUTHORIZATION = r"(?i)authorization[\"']?\s?[:=]\s?[\"']?(?:basic|bearer|token) ([\w+/=.~-]{8,})"
# Short options that take a password, by program.
_PASSWORD_OPTIONS = {
    "curl": r"(?<!\S)(?:-u|--user)[ =]?[^\s:]{1,80}:(?!\d+\b)([^\s:]+)",
    **dict.fromkeys(("mysql", "mysqldump", "mariadb"), r"(?<!\S)-p(\S+)"),
    "sshpass": r"^\S+ -p ?(\S+)",
    "redis-cli": r"(?<!\S)-a (\S+)",
}
_NETRC = r"(?m)^[^#\n]{0,400}?\b(?:machine|default|login)\b[^#]{0,200}?\spassword\s+(\S+)"
_PGPASS = r"(?m)^[^#:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(\S+)\s*$"
_PUBLIC = re.compile(r"\s*(?:-----BEGIN [A-Z ]*(?:CERTIFICATE|PUBLIC KEY)|ssh-\w+ |ecdsa-sha2-)")


def _lines_with_a_hint(text: str) -> list[str]:
    lowered = text.lower()
    hints = [hint for hint in names.HINTS if hint in lowered]
    if not hints:
        return []
    lines, numbered = text.split("\n"), list(enumerate(lowered.split("\n")))
    numbers = {number for hint in hints for number, line in numbered if hint in line}
    return [lines[number] for number in sorted(numbers)]


class Detector:
    def __init__(self, placeholder_digests: Sequence[str], proxies: Proxies) -> None:
        self._placeholders = frozenset(placeholder_digests)
        self._proxies = proxies
        login = proxies.broker_login
        self._broker_password = login.partition(":")[2] if login else None
        self.values = {value for value in (login, self._broker_password) if value}

    def in_variable(self, name: str, value: str) -> str | None:
        if self._is_declared(value):
            return None
        if "proxy" in name.lower() and "@" in value and "://" not in value:
            value = f"http://{value}"
        return self._first(
            self._anywhere(value, wary=False),
            self._setting(name, value.strip(), wary=False),
            self._settings(_INLINE_SETTING, value, wary=False),
            self._settings(_FLAG, value, wary=False),
        )

    def in_command_line(self, arguments: Sequence[str]) -> str | None:
        line = " ".join(arguments)
        option = _PASSWORD_OPTIONS.get(os.path.basename(arguments[0])) if arguments else None
        return self._first(
            self._anywhere(line, wary=False),
            self._settings(_INLINE_SETTING, line, wary=False),
            self._settings(_FLAG, line, wary=False),
            self._captured("password", option, line) if option else iter(()),
        )

    def in_any_file(self, text: str) -> str | None:
        return self._first(self._anywhere(text, wary=True))

    def in_config_file(self, text: str) -> str | None:
        return self._first(
            self._anywhere(text, wary=True), self._settings(_FILE_SETTING, text, wary=True)
        )

    def in_credential_file(self, text: str, *, whole: bool = False) -> str | None:
        """With `whole`, the file is a secret's usual home, and any content is the secret."""
        content = text.strip()
        is_one_word = len(content.split(maxsplit=1)) == 1 and "=" not in content.rstrip("=")
        is_bare = whole or (is_one_word and len(content) >= 8 and "://" not in content)
        is_secret = is_bare and not names.is_stand_in(content) and not _PUBLIC.match(content)
        return self._first(
            self._anywhere(text, wary=False),
            self._settings(_FILE_SETTING, text, wary=False),
            self._captured("password", _NETRC, text if "password" in text else ""),
            self._captured("password", _PGPASS, text),
            iter([("secret", content)] if is_secret else []),
        )

    def _first(self, *searches: Found) -> str | None:
        """Every value is gathered, since any of them may need scrubbing from a name."""
        kinds = []
        for search in searches:
            for kind, value in search:
                if not self._is_declared(value):
                    self.values.add(value)
                    kinds.append(kind)
        return kinds[0] if kinds else None

    def _is_declared(self, value: str) -> bool:
        if not self._placeholders:
            return False
        import hashlib  # It loads OpenSSL, which most runs can do without.

        return hashlib.sha256(os.fsencode(value)).hexdigest() in self._placeholders

    def _anywhere(self, text: str, *, wary: bool) -> Found:
        for kind, token in tokens_in(text):
            if "xxxxxxxx" not in token.lower():
                yield kind, token
        if "@" in text and "://" in text:
            yield from self._url_logins(text, wary=wary)
        if "uthorization" in text or "UTHORIZATION" in text:
            for kind, value in self._captured("authorization header", _AUTHORIZATION, text):
                if not wary or names.is_opaque(value):
                    yield kind, value

    def _url_logins(self, text: str, *, wary: bool) -> Found:
        for match in URL_LOGIN.finditer(text):
            user, _, password = match["login"].partition(":")
            secret = unquote(password) or user
            # A login with no password is a user's name, unless it looks generated.
            plausible = (password and not wary) or names.is_opaque(secret)
            is_secret = plausible and not names.is_stand_in(secret)
            if is_secret and not self._proxies.is_broker_url(match[0]):
                yield "password in a URL", secret

    def _settings(self, pattern: str, text: str, *, wary: bool) -> Found:
        for line in _lines_with_a_hint(text):
            if not line.lstrip().startswith(("#", ";")):
                for match in re.finditer(pattern, line):
                    value = match["double"] or match["single"] or match["bare"] or ""
                    yield from self._setting(match["name"], value, wary=wary)

    def _setting(self, name: str, value: str, *, wary: bool) -> Found:
        kind = names.telling(name)
        is_broker_login = "proxy" in name.lower() and value in (
            self._broker_password,
            self._proxies.broker_login,
        )
        is_exempt = is_broker_login or _PUBLIC.match(value)
        if kind and not is_exempt and names.holds_secret(kind, value, wary=wary):
            yield kind, value

    @staticmethod
    def _captured(kind: str, pattern: str, text: str) -> Found:
        for match in re.finditer(pattern, text) if text else ():
            if not names.is_stand_in(match[1]):
                yield kind, match[1]
