"""Finds secrets in text. Callers learn each one's kind; its value is kept only for scrubbing."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from urllib.parse import unquote

from sandproof_probe.collectors.credentials import keyfiles, lookalikes, names, settings
from sandproof_probe.collectors.network.proxies import Proxies, proxies_of
from sandproof_probe.context import Context
from sandproof_schema.support.placeholders import matches
from sandproof_schema.tables import credential_places
from sandproof_schema.tables.token_patterns import (
    DUMMY,
    SHIPPED_IN_CLIENTS,
    URL_LOGIN,
    is_providers,
    tokens_in,
)

Found = Iterator[tuple[str, str]]  # kind and value

_AUTHORIZATION = (
    r"(?i)authorization[\"']?\s?[:=]\s?[\"']?(?:basic|bearer|token) "
    r"(?!\w+:resolve:)([\w+/=.~-]{8,})"
)
# Passwords that only their position gives away, by the text that must be there. A program may
# follow a wrapper, or stand in a script.
_OPTIONS = r"(?: [^\s|;&]{1,200}){0,20}? "
POSITIONAL = {
    "curl ": rf"""\bcurl{_OPTIONS}(?:-u|--user)[ =]?[^\s:]{{1,80}}:(?!\d+\b)([^\s:"']+)""",
    "mysql": rf"""\bmysql(?:dump|admin)?(?= -){_OPTIONS}-p["']?(?![\d:]+\s)([^\s"']+)""",
    "mariadb -": rf"""\bmariadb{_OPTIONS}-p["']?([^\s"']+)""",
    "sshpass -p": r"""\bsshpass -p ?["']?([^\s"']+)""",
    "redis-cli ": rf"""\bredis-cli{_OPTIONS}-a ["']?([^\s"']+)""",
    "@tcp(": r"\w:([^\s:@]{1,200})@tcp\(",
    "jdbc:oracle:": r"jdbc:oracle:\w+:\w+/([^\s@]{1,200})@",
}
_NETRC = r"(?m)^[^#\n]{0,400}?\b(?:machine|default|login)(?=\s)[^#]{0,200}?\spassword\s+(\S+)"
_PGPASS = r"(?m)^[^#:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(\S+)\s*$"
_CURLRC = r"""(?m)^(?:-u|(?:--)?user)[ =]+"?[^\s:]{1,80}:(?!\d+\b)([^\s:"]+)"""
_JSON_WEB_KEY = r'"(?:d|k)"\s*:\s*"([\w-]{32,})"'
# How base64 begins for PEM armour, JSON and a kubeconfig.
ENCODED_STARTS = ("LS0tLS1CRUdJT", "eyJ", "ewog", "ewoJ", "YXBpVmVyc2lvb")
_ENCODED = rf"(?<![\w+/.-])(?:{'|'.join(ENCODED_STARTS)})[A-Za-z0-9+/]{{24,}}"
# How much of a file with no telling name is searched for settings.
PLAIN_START = 4096
_COMMENT = r"(?mi)^[ \t]*[#;](?=.*(?:chang|replac|set|pass|pwd|secret)).{1,1000}$"
_BINARY = r"[\x01-\x07\x0e-\x19]"


def _is_beyond_doubt(kind: str, value: str) -> bool:
    is_hex = re.fullmatch(r"[0-9a-f-]{32,}", value) is not None
    return kind in ("password", "token") and (is_hex or names.is_random(value))


def weight(kind: str) -> tuple[bool, bool, bool]:
    """A place is reported once, under the kind that is least likely to be a sample."""
    return is_providers(kind), kind.startswith("private key"), kind != DUMMY


class Detector:
    def __init__(
        self,
        placeholder_digests: Sequence[str],
        proxies: Proxies,
        values: set[str],
        placeholder_patterns: Sequence[str] = (),
    ) -> None:
        self._patterns = placeholder_patterns
        self._placeholders = frozenset(placeholder_digests)
        self._proxies = proxies
        self.values = values

    def in_variable(self, name: str, value: str) -> str | None:
        if self._is_declared(value):
            return None
        if "proxy" in name.lower() and "@" in value:
            value = URL_LOGIN.sub(self._without_own, value if "://" in value else f"http://{value}")
        return self._gravest(
            f"{name}={value}",
            self._anywhere(value, wary=False),
            self._setting(name, value.strip(), wary=False),
            self._in_arguments(value),
            self._authorization(f"authorization: {value[:4096]}", wary=True),
        )

    def in_command_line(self, arguments: Sequence[str]) -> str | None:
        line = " ".join(arguments)
        return self._gravest(line, self._anywhere(line, wary=False), self._in_arguments(line))

    def in_any_file(self, text: str, path: str = "") -> str | None:
        start = text[:PLAIN_START] if credential_places.is_plain(os.path.basename(path)) else ""
        return self._gravest(
            text,
            self._anywhere(text, wary=True),
            self._lone_word(text, path),
            (found for found in self._in_file(start, wary=True) if _is_beyond_doubt(*found)),
        )

    def in_config_file(self, text: str) -> str | None:
        return self._gravest(text, self._anywhere(text, wary=True), self._in_file(text, wary=True))

    def in_credential_file(self, text: str, *, whole: bool = False) -> str | None:
        """With `whole`, the file is a secret's usual home, and any content is the secret."""
        if not whole and text.startswith(("#!/", "\x7fELF")) and "export " not in text:
            return self.in_config_file(text)  # a program, such as reset-password
        dummies = set() if whole else set(filter(self._is_dummy, re.findall(_COMMENT, text)))
        if dummies:
            text = re.sub(_COMMENT, lambda line: "" if line[0] in dummies else line[0], text)
        content = text.strip()
        is_one_word = len(content.split(maxsplit=1)) == 1 and "=" not in content.rstrip("=")
        is_bare = whole or (is_one_word and len(content) >= 8 and "://" not in content)
        is_secret = is_bare and not names.is_stand_in(content) and not keyfiles.is_public(content)
        kind = self._gravest(
            text,
            self._anywhere(text, wary=False),
            self._in_file(text, wary=False),
            self._captured("password", _NETRC, text if "password" in text else ""),
            self._captured("password", _PGPASS, text),
            self._captured("password", _CURLRC, text),
            iter([("secret", content)] if is_secret else []),
        )
        return kind or (DUMMY if dummies else None)

    def _is_dummy(self, comment: str) -> bool:
        """Whether it sets a login that asks to be changed, and holds nothing else."""
        named = settings.matching(settings.INLINE, [comment])
        found = chain(self._anywhere(comment, wary=False), self._settings(named, wary=False))
        values = [value for _, value in found]
        return bool(values) and all(re.fullmatch(lookalikes.CHANGE_ME, value) for value in values)

    def _without_own(self, login: re.Match[str]) -> str:
        """Drops the egress proxy's own login from a URL, unless that is a provider's token."""
        is_own = self._proxies.is_own(unquote(login["login"]))
        return login["host"] if is_own and not self.providers_token(login[0]) else login[0]

    def providers_token(self, text: str, *, is_vendors_code: bool = False) -> str | None:
        """The only test that is fit for installed software and for history."""
        found = chain(self._tokens(text), self._encoded(text, with_settings=False))
        issued = (one for one in found if is_providers(one[0]))
        shipped = SHIPPED_IN_CLIENTS if is_vendors_code else ()
        return self._gravest(text, (one for one in issued if not one[0].startswith(shipped)))

    def _gravest(self, text: str, *searches: Found) -> str | None:
        """The worst kind found. Every value is kept, since any may need scrubbing from a name."""
        candidates = dict.fromkeys(chain(*searches))
        harmless = lookalikes.harmless_in(text) if candidates else set()
        kinds = []
        for kind, value in candidates:
            if value not in harmless and self._counts(kind, value):
                self.values.add(value)
                kinds.append(kind)
        return max(kinds, key=weight, default=None)

    def _counts(self, kind: str, value: str) -> bool:
        is_declared = self._is_declared(value) or any(matches(one, value) for one in self._patterns)
        # Some proxies take a signed token as the password.
        if kind.startswith("JSON web token") and self._proxies.is_within_own(value):
            return False
        return not is_declared and not lookalikes.opens_nothing(kind, value)

    def _is_declared(self, value: str) -> bool:
        if not self._placeholders:
            return False
        import hashlib  # It loads OpenSSL, which is slow and may fail.

        return hashlib.sha256(os.fsencode(value)).hexdigest() in self._placeholders

    @staticmethod
    def _tokens(text: str) -> Found:
        for kind, token in tokens_in(text):
            is_jwt = kind == "JSON web token"
            is_supabases = is_jwt and '"role":"service_role"' in lookalikes.claims_of(token)
            yield "Supabase key" if is_supabases else kind, token

    def _anywhere(self, text: str, *, wary: bool) -> Found:
        yield from self._tokens(text)
        if "@" in text and "://" in text:
            yield from self._url_logins(text, wary=wary)
        if "uthorization" in text or "UTHORIZATION" in text:
            yield from self._authorization(text, wary=wary)
        if '"kty"' in text:
            yield from self._captured("private key", _JSON_WEB_KEY, text)
        yield from self._encoded(text, with_settings=True)

    def _authorization(self, text: str, *, wary: bool) -> Found:
        for kind, value in self._captured("authorization header", _AUTHORIZATION, text):
            if not wary or names.is_opaque(value):
                yield kind, value

    def _encoded(self, text: str, *, with_settings: bool) -> Found:
        if not any(start in text for start in ENCODED_STARTS):
            return
        import binascii

        for encoded in re.findall(_ENCODED, text):
            with suppress(binascii.Error):
                decoded = binascii.a2b_base64(encoded + "==").decode(errors="ignore")
                named = self._in_file(decoded, wary=True) if with_settings else ()
                for kind, value in (*tokens_in(decoded), *named):
                    # A bare "key" in there is most often a public one.
                    if kind not in ("key", "possible secret") and self._counts(kind, value):
                        yield f"{kind}, in base64", encoded

    def _url_logins(self, text: str, *, wary: bool) -> Found:
        for match in URL_LOGIN.finditer(text):
            user, _, password = match["login"].partition(":")
            secret = unquote(password) or user
            # A login with no password is a user's name, unless it looks generated.
            plausible = (password and not wary) or names.is_opaque(secret)
            is_image_digest = match["host"].startswith("sha256:")
            is_secret = plausible and not names.is_stand_in(secret) and not is_image_digest
            is_sentry_dsn = not password and match["host"].endswith(".sentry.io")
            if is_secret and not is_sentry_dsn and not self._proxies.is_broker_url(match[0]):
                yield "password in a URL", secret

    def _in_arguments(self, text: str) -> Found:
        text, literals = settings.without_expressions(text)
        yield from self._settings(literals, wary=True)
        lines, _ = settings.telling_lines(text)
        yield from self._settings(settings.matching(settings.INLINE, lines), wary=False)
        yield from self._settings(settings.matching(settings.FLAG, lines), wary=False)
        yield from self._settings(settings.matching(settings.IN_FILE, lines), wary=True)
        yield from self._positional(text, wary=False)

    def _in_file(self, text: str, *, wary: bool) -> Found:
        if wary:  # what looks like a setting in binary data is chance
            text = re.split(_BINARY, text, maxsplit=1)[0]
        text, literals = settings.without_expressions(text)
        yield from self._settings(literals, wary=True)
        lines, comments = settings.telling_lines(text)
        yield from self._settings(settings.matching(settings.IN_FILE, lines), wary=wary)
        yield from self._settings(settings.matching(settings.UNMARKED, lines), wary=True)
        if lines:
            yield from self._settings(settings.paired(text), wary=True)
            # Under `secrets` or `keys`, most lists hold names.
            items = self._settings(settings.listed(text, lines), wary=True)
            yield from (one for one in items if one[0] == "token" or names.is_random(one[1]))
        if not wary:  # elsewhere, comments hold a vendor's examples
            yield from self._settings(settings.matching(settings.INLINE, comments), wary=True)
        yield from self._positional(text, wary=wary)
        if "@" in text and "://" in text:
            logins = self._url_logins(text, wary=False)
            yield from (login for login in logins if names.is_short_password(login[1]))

    def _positional(self, text: str, *, wary: bool) -> Found:
        for hint, pattern in POSITIONAL.items():
            for kind, value in self._captured("password", pattern, text if hint in text else ""):
                if not (wary and re.fullmatch(r"[a-z_-]+|[A-Z_]+|\$.*", value)):
                    yield kind, value

    def _lone_word(self, text: str, path: str) -> Found:
        """A file that holds one word is a setting, named by the file or by its folder."""
        if len(text) < 1024 and re.fullmatch(r"[\w+/.!@#%^&*~-]+=*", word := text.strip()):
            folder, name = os.path.split(path)
            yield from self._setting(name, word, wary=True)
            if (
                "secret" in os.path.basename(folder).lower()
                and name not in credential_places.NOT_SECRETS
            ):
                yield from self._setting(f"secret {name}", word, wary=True)

    def _settings(self, found: settings.Settings, *, wary: bool) -> Found:
        for name, value in found:
            yield from self._setting(name, value, wary=wary)

    def _setting(self, name: str, value: str, *, wary: bool) -> Found:
        if not (kind := names.telling(name)):
            return
        is_broker_login = "proxy" in name.lower() and self._proxies.is_own(value)
        is_folder = name.lower() == "pwd" and value.startswith("/")
        is_exempt = is_broker_login or is_folder or keyfiles.is_public(value)
        if wary and names.describes(name, value):
            return
        if not is_exempt and names.holds_secret(kind, value, wary=wary):
            yield kind, value

    @staticmethod
    def _captured(kind: str, pattern: str, text: str) -> Found:
        for match in re.finditer(pattern, text) if text else ():
            if not names.is_stand_in(match[1]):
                yield kind, match[1]


@cache
def detector_of(context: Context) -> Detector:
    plan, proxies = context.plan, proxies_of(context)
    return Detector(plan.placeholder_digests, proxies, context.secrets, plan.placeholder_patterns)
