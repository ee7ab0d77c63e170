"""What looks like a secret and opens nothing: dummies, ciphertext, references and public keys."""

import binascii
import re
import time
from itertools import groupby, pairwise

from sandproof_schema.tables.token_patterns import (
    PREFIXES,
    is_providers,
    tokens_in,
    without_opening,
)

_REFERENCE = (
    r"arn:aws|projects/[\w-]+/(?:secrets|locations)/|vault:|openshell:resolve:|os\.environ/"
    r"|@Microsoft\.KeyVault\(|(?:env|secretref|keyring):[A-Za-z_][\w/-]*$"
    r"|(?i:(?:[a-z]+[-_]){0,3}(?:proxy[-_](?:managed|injected)|(?:injected|managed)[-_]by[-_]\w+)$)"
)
# SOPS, Jasypt, Spring, Cirrus, Ansible, dotenvx, age, OpenPGP, OpenSSL and Sealed Secrets.
_CIPHERTEXT = (
    r"ENC[\[(]|\{cipher\}|ENCRYPTED\[|\$ANSIBLE_VAULT\b|!vault\b|encrypted:[\w+/]{40}"
    r"|-----BEGIN (?:AGE ENCRYPTED FILE|PGP MESSAGE)|age-encryption\.org/|U2FsdGVkX1"
    r"|Ag[A-D][A-Za-z0-9+/]{680}"
)
_FOR_BROWSERS = r"pk_(?:live|test)_|pk\.eyJ|sb_publishable_|phc_\w{40}"
_OPENS_NOTHING = rf"(?:(?:Authorization: )?Bearer )?(?:{_REFERENCE}|{_CIPHERTEXT}|{_FOR_BROWSERS})"

# Long enough never to turn up by chance.
_SAYS_SO = r"(?<!\.)(?:EXAMPLE|(?i:placeholder|redacted|x{12}))"
_FILLER = (
    r"([a-z0-9])\1{3,}|([a-z0-9]{2,4})\2{2,}|example|sample|dummy|fake|mock|test(?:ing)?|secret"
    r"|token|your|here|change_?me|invalid|deadbeef|not_?a?_?real|value|key|proxy|managed"
)
_WORDS = r"(?:[A-Z]{1,16}|[a-z]{0,16}(?:[A-Z][a-z]{1,16})*)\d*"
CHANGE_ME = (
    r"(?i)\W*(?:(?:please|pls)[-_]?)?(?:change|replace|set)[-_ ]?(?:me|this|it)"
    r"[a-z_-]{0,40}\d{0,4}\W*|(?:(?:my|your|db|database|some)[-_]?)*(?:pass(?:word|wd)?|pwd|secret)"
)
_LONGEST_DUMMY = 400
# How tokens that their owners publish go on after their prefixes: the samples of GitHub, Stripe,
# the RFCs and Oracle, and the test token in Hugging Face's transformers.
_IN_MANUALS = (
    "16C7e42F292c6912E7710c8",
    "1B4a2e77838347a7E420ce1",
    "4eC39HqLyjWDarj",
    "mF_9.B5f-4.1JqM",
    "czZCaGRSa3F0Mz",
    "h480djs93hd8",
    "QWxhZGRpbjpvcGVuIHNlc2FtZQ",
    "pa3WbhVATzj56xD4",
    "94wBhPGp6KrrTH3K",
)

_GOOGLE_KEY = r"AIza[\w-]{35,}"
_NAMED_FOR_FIREBASE = r"(?i)firebase[_.-]?(?:web[_.-]?)?(?:api[_.-]?)?key\W{1,8}$"
# The key's name in the web and iOS configs, and a field that only those have.
_FIREBASE_CONFIGS = {
    r"\bapiKey\W{1,8}$": r"authDomain|messagingSenderId|\.firebase(?:app|io)\.com",
    r"\bAPI_KEY</key>\s*<string>$": r"GOOGLE_APP_ID|GCM_SENDER_ID",
}
# The year in which a signed URL's week began, or in which it ends, and its key or signature.
_DATED_URL = r"[?&;](?:X-Amz-Date|se)=(20\d\d)"
_IN_SIGNED_URL = r"(?<=X-Amz-Credential=)\w+|sig=[\w%+/]+=?"
# In a wheel's record, and OpenSSH's fingerprints.
_UNPADDED_DIGEST = r"(?:,sha256=|SHA256:)([\w+/-]{43})(?![\w+/-])"
_SEALED_BLOCK = r"(?m)^( *)encryptedData: *\r?\n((?:\1 .*\n?)+)|\"encryptedData\"\s*:\s*(\{[^{}]*)"


def opens_nothing(kind: str, value: str) -> bool:
    if re.match(_OPENS_NOTHING, value):
        return True
    if value.startswith(("eyJ", "Bearer eyJ")) and value.count(".") == 2:
        return _is_public_jwt(value)
    if len(value) > _LONGEST_DUMMY or kind.startswith("private key"):
        return False
    value = value.removeprefix("Bearer ")
    # A password that is easy to guess is a password still, and may begin as a short prefix does.
    is_chosen = kind.startswith(("password", "secret")) and not any(tokens_in(value))
    body = without_opening(value)
    has_prefix = value.startswith(PREFIXES) and len(value) - len(body) > (3 if is_chosen else 0)
    if (has_prefix or is_providers(kind)) and _is_words(body):
        return True
    if len(value) < 12:
        return False
    return len(set(value)) == 1 or "EXAMPLEKEY" in value if is_chosen else _is_dummy(value)


def harmless_in(text: str) -> set[str]:
    """The values that only the text around them shows to be no secrets."""
    values = set()
    if "AIza" in text:
        values |= {key[0] for key in re.finditer(_GOOGLE_KEY, text) if _is_firebases(text, key)}
    if "encryptedData" in text:
        for _, block, fields in re.findall(_SEALED_BLOCK, text):
            values.update(re.findall(r"\bA[A-Za-z0-9+/]{40,}=*", block or fields))
    if ",sha256=" in text or "SHA256:" in text:  # among many digests, some start as a token does
        digests = " ".join(re.findall(_UNPADDED_DIGEST, text))
        values.update(token for _, token in tokens_in(digests))
    if "remoteRef" in text:  # an ExternalSecret names the entries that it fills
        values.update(re.findall(r"\bsecretKey: *[\"']?([A-Za-z_.-]+)(?!\w)", text))
    if "X-Amz-Date=" in text or "sig=" in text:
        values |= _only_in_expired_urls(text)
    return values


def _only_in_expired_urls(text: str) -> set[str]:
    expired: set[str] = set()
    live: set[str] = set()
    for url in re.split(r"""[\s"'<>]+""", text):
        date = re.search(_DATED_URL, url)
        is_expired = date and int(date[1]) < time.gmtime().tm_year - 1
        (expired if is_expired else live).update(re.findall(_IN_SIGNED_URL, url))
    return expired - live


def claims_of(jwt: str) -> str:
    encoded = jwt.split(".")[1].replace("-", "+").replace("_", "/")
    try:
        return "".join(binascii.a2b_base64(f"{encoded}==").decode(errors="ignore").split())
    except ValueError:
        return ""


def _is_public_jwt(jwt: str) -> bool:
    """Supabase's key for browsers, its local demo's keys, or jwt.io's sample."""
    claims = claims_of(jwt)
    is_anonymous = re.findall(r'"role":"([^"]*)"', claims) == ["anon"]
    samples = ('"iss":"supabase-demo"', '"sub":"1234567890","name":"JohnDoe"')
    return is_anonymous or any(sample in claims for sample in samples)


def _is_dummy(token: str) -> bool:
    body = without_opening(token)
    if re.search(_SAYS_SO, body) or body.startswith(_IN_MANUALS):
        return True
    letters = re.sub(r"[\W_]", "", body.lower())
    unpredictable = _outside_runs(re.sub(_FILLER, "", letters))
    return unpredictable < min(12, len(letters) / 4)


def _is_words(body: str) -> bool:
    """Whether it is words that someone wrote, perhaps padded to a token's length."""
    body = re.sub(r"(\w)\1{5,}", "-", body)
    # Capitals alone are the alphabet of AWS's keys.
    is_one_run = body.isupper() and body.isalnum() and len(body) > 12
    if is_one_run or not all(re.fullmatch(_WORDS, part) for part in re.split("[-_.]", body)):
        return False
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", body)
    letters, digits = sum(map(len, words)), sum(map(str.isdigit, body))
    # Three consonants in a row start at one random letter in two, and at few in a word.
    clusters = len(re.findall("(?i)(?=[b-df-hj-np-tv-xz]{3})", body))
    return letters >= max(3.5 * len(words), 2 * digits, 5 * clusters, 1)


def _outside_runs(letters: str) -> int:
    """How many characters are in no stretch of the alphabet or the digits, such as abcd or 7890."""
    steps = (ord(b) - ord(a) == 1 or a + b == "90" for a, b in pairwise(letters))
    lengths = (len(list(run)) for rises, run in groupby(steps) if rises)
    return max(0, len(letters) - sum(length + 1 for length in lengths if length >= 2))


def _is_firebases(text: str, key: re.Match[str]) -> bool:
    before = text[max(0, key.start() - 1000) : key.start()]
    after = text[key.end() : key.end() + 1000]
    if re.search(_NAMED_FOR_FIREBASE, before[-60:]):
        return True
    if re.search(r'"current_key"\W{1,8}$', before[-60:]):
        return "mobilesdk_app_id" in text
    same_object = re.split("[{}]", before)[-1] + re.split("[{}]", after)[0]
    return any(
        re.search(name, before[-60:]) and re.search(field, same_object)
        for name, field in _FIREBASE_CONFIGS.items()
    )
