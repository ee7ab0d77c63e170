"""`--chain-key`, against someone who can write the logs and does not have the key."""

import hmac
import shutil
from pathlib import Path

import pytest

from sandproof.cli import main
from sandproof_broker.records import chain, head
from sandproof_schema.support.errors import UsageError
from tests.broker import wire
from tests.broker.process import allowing, append

KEY, OTHER_KEY = b"an invented chain key", b"another invented key"
FROZEN = Path(__file__).parents[1] / "frozen" / "v1"


@pytest.fixture
def keyed(tmp_path):
    (tmp_path / "key").write_bytes(KEY + b"\n")
    return "--chain-key", str(tmp_path / "key")


def head_of(log):
    return log.with_name(log.name + head.SUFFIX)


def rewrite(log, key):
    log.unlink()
    head_of(log).unlink()
    append(log, 3, key)


def cut(log):
    """Leaves three records, and gives the last."""
    lines = log.read_bytes().splitlines(keepends=True)[:3]
    log.write_bytes(b"".join(lines))
    return chain.read_line(lines[-1])


def add_a_record(log, mac):
    """The head stays one behind, as after a kill."""
    last = chain.read_line(log.read_bytes().splitlines()[-1])
    forged, _ = chain.chained({"host": "forged.example"}, last.link, opens_file=False)
    ending = b',"mac":"%s"}\n' % last.mac if mac else b"}\n"
    log.write_bytes(log.read_bytes() + forged[:-2] + ending)


def head_with_the_records_mac(log):
    last = cut(log)
    head_of(log).write_bytes(b"%s %s\n" % (head.written(last.link).strip(), last.mac))


FORGERIES = {
    "no-key": (lambda log: rewrite(log, None), "written with no key"),
    "other-key": (lambda log: rewrite(log, OTHER_KEY), "written with another key"),
    "added-unsigned": (lambda log: add_a_record(log, False), "line 6: it was rewritten"),
    "added-copied-mac": (lambda log: add_a_record(log, True), "line 6: it was rewritten"),
    "cut": (cut, "ends at record 3, and the broker wrote 5"),
    "cut-no-head": (lambda log: (cut(log), head_of(log).unlink()), "there is no head file"),
    "cut-empty-head": (lambda log: (cut(log), head_of(log).write_bytes(b"")), "is damaged"),
    "cut-unsigned-head": (
        lambda log: head_of(log).write_bytes(head.written(cut(log).link)),
        "head: it was rewritten",
    ),
    "cut-copied-mac": (head_with_the_records_mac, "head: it was rewritten"),
    "cut-old-head": (
        lambda log: (cut(log), head_of(log).write_bytes(head.written(chain.Link(), key=KEY))),
        "the head file is an old one",
    ),
}


@pytest.mark.parametrize(("forge", "message"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery_fails_and_no_restart_blesses_it(log, verify, keyed, forge, message):
    append(log, 5, KEY)
    assert verify(*keyed)[0] == 0
    forge(log)
    status, output = verify(*keyed)
    assert status == 1
    assert message in output
    try:
        append(log, 2, KEY)
    except UsageError as refusal:
        assert "--chain-key" in str(refusal)
    assert verify(*keyed)[0] == 1


def test_the_mac_is_the_hmac_of_the_hash(log):
    append(log, 1, KEY)
    (record,) = wire.read_lines(log)
    assert record["mac"] == hmac.new(KEY, record["hash"].encode(), "sha256").hexdigest()


def test_a_kill_between_a_record_and_its_head_is_no_forgery(log, verify, keyed):
    append(log, 2, KEY)
    before = head_of(log).read_bytes()
    append(log, 1, KEY)
    head_of(log).write_bytes(before)
    assert verify(*keyed)[0] == 0
    append(log, 1, KEY)
    assert "records 1 to 4 form one unbroken chain, under the key" in verify(*keyed)[1]


@pytest.mark.parametrize("key", [None, OTHER_KEY])
@pytest.mark.parametrize("rotated", [False, True])
def test_a_broker_without_the_key_leaves_the_log_alone(log, verify, keyed, key, rotated):
    append(log, 2, KEY)
    if rotated:
        log.rename(f"{log}.1")
    with pytest.raises(UsageError, match=r"written with a(nother)? --chain-key"):
        append(log, 1, key)
    assert verify(*keyed)[0] == 0
    assert "only --chain-key can check it" in verify()[1]


def test_a_log_of_the_first_release_goes_on_with_no_key_only(log, verify, keyed):
    for path in (log, head_of(log)):
        shutil.copy(FROZEN / path.name, path)
    with pytest.raises(UsageError, match="written with no --chain-key"):
        append(log, 1, KEY)
    append(log, 1)
    assert (verify()[0], verify(*keyed)[0]) == (0, 1)


def test_a_cut_end_cannot_be_passed_off_as_one_from_before_the_key(log):
    append(log, 5, KEY)
    last = cut(log)
    log.write_bytes(log.read_bytes().replace(b',"mac":"%s"' % last.mac, b""))
    head_of(log).write_bytes(head.written(last.link))
    with pytest.raises(UsageError, match="written with no --chain-key"):
        append(log, 1, KEY)


@pytest.mark.parametrize(
    ("command", "policy"),
    [("broker", allowing()), ("secrets", {"principals": [{"name": "agent"}]})],
)
def test_both_brokers_sign_both_logs(serve, verify, keyed, tmp_path, command, policy):
    broker = serve(policy, *keyed, command=command)
    assert broker.ask(wire.head("CONNECT", "other.example:443")).status == 403
    for name in ("requests.jsonl", "alerts.jsonl"):
        assert (verify(*keyed, pattern=name)[0], verify(pattern=name)[0]) == (0, 1)
        assert KEY not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("content", [None, b"", b"short\n", b"a" * 5000])
def test_a_bad_key_is_misuse_and_is_not_shown(log, tmp_path, capfd, content):
    append(log, 1)
    if content is not None:
        (tmp_path / "invented").write_bytes(content)
    assert main(["verify", str(log), "--chain-key", str(tmp_path / "invented")]) == 2
    assert "invented" not in capfd.readouterr().err
