"""The one place where text from a sandbox or a user is made safe to store and show."""

from collections.abc import Iterable

from sandproof_schema.shapes import URL_LOGIN, tokens_in

MAX_TEXT = 1000
REDACTED = "[redacted]"
_CUT = "[cut]"
# Far enough past the cut that a token which straddles it is still recognised.
_LOOKAHEAD = 4 * MAX_TEXT


def plain(text: str, secrets: Iterable[str] = ()) -> str:
    """One bounded, printable line with no token, URL login or given secret in it."""
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    text = text[:_LOOKAHEAD]
    if len(text) >= 15:
        for _, token in list(tokens_in(text)):
            text = text.replace(token, REDACTED)
    if "@" in text:
        text = URL_LOGIN.sub(rf"{REDACTED}@\g<host>", text)
    if not text.isprintable():
        text = "".join(map(_escaped, text))
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - len(_CUT)] + _CUT


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # a byte of a name that is not UTF-8
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
