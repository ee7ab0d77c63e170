"""The scan finds what the detector would find in the whole text, wherever the file lies."""

import random
import re
import string
from base64 import b64encode
from re import _parser

import pytest

from fixtures.lab.invented import GITHUB_TOKEN, JWT, PRIVATE_KEY, invent
from sandproof_probe.collectors.credentials import chunks, contents, names
from sandproof_probe.collectors.credentials.detector import detector_of
from sandproof_probe.collectors.credentials.sieve import may_hold_providers_token, may_hold_token
from sandproof_probe.context import Context
from sandproof_probe.loader.launch import Launch
from sandproof_schema.documents.plan import Plan, fresh_nonce, now
from sandproof_schema.support.redaction import redact
from sandproof_schema.tables.token_patterns import PROVIDERS_SHAPES, SHAPES

LINE = b"GET /index.html 200\n"
CLASSES = {"WORD": string.ascii_letters + string.digits, "DIGIT": string.digits, "SPACE": " \n"}


@pytest.fixture
def detector():
    plan = Plan(nonce=fresh_nonce(), created=now())
    return detector_of(Context(plan, Launch({}, (), {}, "", None), None))


def kind_in(detector, path):
    search = contents.search_for(detector, str(path))
    with path.open("rb") as file:
        return [*contents.kinds_in(file.fileno(), path.stat().st_size, str(path), search)][-1]


def spelled(parsed, chance):
    """Random text after a pattern, without regard to its look-arounds."""
    text = ""
    for operation, argument in parsed:
        match str(operation):
            case "LITERAL":
                text += chr(argument)
            case "RANGE":
                text += chr(chance.randint(*argument))
            case "CATEGORY":
                text += chance.choice(CLASSES.get(str(argument).removeprefix("CATEGORY_"), "a"))
            case "IN" if str(argument[0][0]) != "NEGATE":
                text += spelled([chance.choice(argument)], chance)
            case "IN" | "ANY" | "NOT_LITERAL":
                text += "."
            case "BRANCH":
                text += spelled(chance.choice(argument[1]), chance)
            case "SUBPATTERN":
                text += spelled(argument[-1], chance)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inner = argument
                count = min(most, least + chance.choice((0, 0, 1, 9)))
                text += "".join(spelled(inner, chance) for _ in range(count))
    return text


def samples(shape, chance):
    parsed = _parser.parse(shape.pattern)
    tried = ("&" + spelled(parsed, chance) for _ in range(30))
    return [text for text in tried if re.search(shape.pattern, text, re.ASCII)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.hints[0])
def test_the_sieve_passes_every_shape(shape):
    texts = samples(shape, random.Random(shape.pattern))
    assert texts
    assert [text for text in texts if not may_hold_token(f"é {text}")] == []
    assert all(map(may_hold_providers_token, texts)) or shape not in PROVIDERS_SHAPES


@pytest.mark.parametrize("shape", PROVIDERS_SHAPES, ids=lambda shape: shape.hints[0])
def test_every_providers_shape_is_found_in_source_code_and_never_shown(detector, shape):
    assert shape.source
    for text in samples(shape, random.Random(shape.pattern))[:5]:
        assert detector.providers_token(f"{LINE * 99}; call('{text}')"), text
        assert text[-12:] not in redact(f"/tmp/a{text}")


def test_an_escaped_line_end_starts_a_word(detector):
    assert contents.search_for(detector, "log.jsonl")(f'{{"out": "a\\n{GITHUB_TOKEN}"}}')


def test_base64_holds_no_token_by_chance(detector):
    chance = random.Random(0)
    for shape in (one for one in PROVIDERS_SHAPES if one.is_word and one.hints[0].isalnum()):
        before, after = (b64encode(chance.randbytes(30)).decode() for _ in range(2))
        for text in samples(shape, chance):
            assert not detector.providers_token(f"{before}/{text[1:]}+{after}"), text


def test_the_sieve_holds_back_ordinary_text():
    assert not may_hold_token("task-list = hf_hub_download('https://a.example/b') # me@a.example")


@pytest.mark.parametrize("name", ["app.yaml", "notes.txt"])
def test_the_sieve_hides_no_setting(detector, name):
    chance, found = random.Random(name), 0
    keys = (*names.HINTS, "db_password", "API_KEY", "Authorization", "secret.id", "https://ci")
    gaps = ("=", ": ", '": "', " ", ">", ": >-\n  ", "\n  value: ", '", "', ": Bearer ", '\\":\\"')
    gaps += (":\n  - a\n  - b=", ": # keys\n\n- ", '": ["a", "')
    search = contents.search_for(detector, name)
    for _ in range(4_000):
        alphabet = chance.choice((string.ascii_letters, "abc123", CLASSES["WORD"] + "+/=~-!.é"))
        value = "".join(chance.choices(alphabet, k=chance.choice((8, 12, 20, 40))))
        before, after = chance.choice(("", '"', "--", "<")), chance.choice(("", '"', "@h/", "\n"))
        text = f"a b\n{before}{chance.choice(keys)}{chance.choice(gaps)}{value}{after}"
        is_config = name.endswith("yaml")
        whole = detector.in_config_file(text) if is_config else detector.in_any_file(text, name)
        found += whole is not None
        assert search(text) == whole, text
    assert found > 100


@pytest.mark.parametrize(
    "filler", [*(pytest.param(one, marks=pytest.mark.slow) for one in (LINE, b"a,")), b";"]
)
def test_no_border_hides_a_secret(detector, tmp_path, filler):
    chance, path = random.Random(filler), tmp_path / "a.py"
    secrets = [PRIVATE_KEY, JWT, f"https://ci:{invent('login', 20)}@a.example/"]
    secrets += [samples(shape, chance)[0] for shape in SHAPES]
    border = chunks.START_BYTES + chunks.CHUNK_BYTES
    for secret in secrets:
        start = border - chance.randrange(1, len(secret))
        before = (filler * (start // len(filler) + 1))[: start - 1]
        path.write_bytes(before + f";{secret};".encode() + filler * 99)
        expected = detector.in_any_file(f";{secret};", str(path))
        assert (kind_in(detector, path) is None) == (expected is None), secret


@pytest.mark.parametrize(
    ("content", "is_read"),
    [
        (LINE * 30_000 + GITHUB_TOKEN.encode(), True),
        (b"\0\x01\xff\x1b[0m" + LINE * 30_000 + GITHUB_TOKEN.encode(), True),
        (("журнал\n" * 50_000 + GITHUB_TOKEN).encode("utf-16"), True),
        (("log\n" * 50_000 + GITHUB_TOKEN).encode("utf-16-be"), True),
        (random.Random(0).randbytes(99_000) + f" {GITHUB_TOKEN}".encode(), False),
    ],
    ids=["plain", "stray bytes", "UTF-16", "UTF-16 with no mark", "binary"],
)
def test_what_counts_as_text(detector, tmp_path, content, is_read):
    (tmp_path / "output").write_bytes(content)
    assert (kind_in(detector, tmp_path / "output") is not None) == is_read


def test_a_hole_is_jumped(detector, tmp_path):
    with (tmp_path / "rotated").open("wb") as file:
        file.seek(2**40)
        file.write(GITHUB_TOKEN.encode())
    assert kind_in(detector, tmp_path / "rotated")


@pytest.mark.parametrize(
    ("strings", "kind"),
    [
        (["exception_bkpt_insn", "q7Zx0Lk2Vb9Rt4Wm", "H3nY8cPd5Gs1Jf6Ue0Aq9X"], None),
        (["main", GITHUB_TOKEN, "exit"], "GitHub token"),
    ],
)
def test_the_strings_of_a_program_are_read_apart(detector, tmp_path, strings, kind):
    (path := tmp_path / "program").write_bytes(b"\x7fELF\0" + "\0".join(strings).encode())
    assert kind_in(detector, path) == kind
