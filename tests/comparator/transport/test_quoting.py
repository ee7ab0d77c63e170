"""Another program's error text is shown on the terminal, and is stored nowhere."""

import random
import string
from contextlib import contextmanager
from pathlib import Path

import pytest

import sandproof
from sandproof.render import FORMATS
from sandproof.transport.quoting import quote

KEY = "q7Lm2Xv9Tb/K4rWz8Nc1Yd/Hs6Fp3Gj5Ae0UoRiB"
SAID = f"denied for {KEY}, password Tr0ubYjfkh, in vendor/x86_64-unknown-linux-musl/bin"
# No redaction could know this one.
PLAIN = "correct horse"


@pytest.mark.parametrize("status", [0, 1, 127])
def test_a_prefix(cli, probe_file, status):
    Path("enter").write_text(f"echo '{SAID} {PLAIN}' >&2; exit {status}")
    formats = (f"--format={name}=out.{name}" for name in FORMATS)
    outcome = cli("run", f"--probe={probe_file}", "--output=out.e", *formats, "--", "sh", "enter")
    stored = outcome.stdout + "".join(path.read_text() for path in Path().glob("out.*"))
    assert outcome.code == 3
    assert [text for text in (KEY[:8], "Tr0ub", PLAIN, "musl") if text in stored] == []
    assert (
        "[redacted], password [redacted] in vendor/x86_64-unknown-linux-musl/bin" in outcome.stderr
    )


def test_an_sdk(probe_file, capsys):
    @contextmanager
    def failing():
        raise ConnectionError(f"{SAID} {PLAIN}")
        yield

    result = sandproof.run({}, sandbox=failing, probe=probe_file)
    stored = result.evidence.model_dump_json() + "".join(map(result.render, FORMATS))
    assert "raised ConnectionError" in stored and PLAIN not in stored
    assert PLAIN in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "/usr/lib/python3.11/site-packages/pydantic_core/_core.cpython-311-aarch64-linux-gnu.so",
        "ConnectionRefusedError: OCI runtime exec failed on ppc64le, see RUST_BACKTRACE",
        "the password is wrong, and the token expired.",
    ],
)
def test_ordinary_text_stays_readable(capsys, text):
    quote("it", text)
    assert capsys.readouterr().err == f"sandproof: it said: {text}\n"


def test_no_part_of_a_random_key_is_shown(capsys):
    chance = random.Random(1)
    for _ in range(500):
        key = "".join(chance.choices(string.ascii_letters + string.digits + "+/", k=40))
        quote("it", f"bad signature {key}")
        shown = capsys.readouterr().err
        assert not any(key[at : at + 10] in shown for at in range(31)), shown
