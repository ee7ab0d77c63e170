import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.lab import invented
from sandproof_schema.support.redaction import REDACTED, redact

TOKENS = st.sampled_from([invented.GITHUB_TOKEN, invented.AWS_KEY_ID, invented.JWT])
CODINGS = {
    "plain": lambda text: text,
    "quoted": lambda text: quote(text, safe=""),
    "every byte quoted": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
}
AROUND = st.text("ab/=-_ %:\\n\n", max_size=6)


@given(TOKENS, AROUND, AROUND, st.lists(st.sampled_from(list(CODINGS)), min_size=1, max_size=2))
def test_a_token_is_taken_out_however_it_is_coded(token, before, after, codings):
    coded = f"token={token}"
    for name in codings:
        coded = CODINGS[name](coded)
    shown = redact(f"{before} {coded} {after}")
    assert REDACTED in shown
    assert coded[-20:-4] not in shown
    assert token[-20:-4] not in shown
    assert redact(shown) == shown


@pytest.mark.parametrize("coding", CODINGS)
def test_so_is_a_given_secret(coding):
    coded = CODINGS[coding]("correct-horse=battery")
    assert redact(f"/cache/{coded}", ["correct-horse=battery"]) == f"/cache/{REDACTED}"


@pytest.mark.parametrize("password", ["12#34", "12/34", "ab/cd", "a@b"])
def test_no_part_of_a_login_is_left(password):
    assert redact(f"at http://bob:{password}@gate:3128") == f"at http://{REDACTED}@gate:3128"


@pytest.mark.parametrize(
    "text",
    [
        "/var/lib/docker/overlay2/" + invented.invent("layer", 64, "0123456789abcdef"),
        "/workspace/task-" + invented.invent("task", 32),
        "/a%20folder/100%",
        "https://mirror.example:443/@scope/name",
    ],
)
def test_an_ordinary_name_is_left_alone(text):
    assert redact(text) == text
