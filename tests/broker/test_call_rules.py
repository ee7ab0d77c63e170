"""The parts of a forwarded call that are tested in this process."""

import asyncio
import base64
import random
import ssl
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from fuzz import calls
from sandproof_broker.core.clock import Timeouts
from sandproof_broker.core.listeners import Listener, parse_address
from sandproof_broker.core.session import Broker
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.journal import Journal
from sandproof_broker.secrets.calls import route
from sandproof_broker.secrets.calls.client import Client
from sandproof_broker.secrets.calls.echoes import Screen
from sandproof_broker.secrets.policy import Policy, PolicyFile, close_client
from sandproof_broker.secrets.session import SecretsSession
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.settings import settings_from
from tests.broker import wire
from tests.broker.conftest import RunningBroker, on_a_thread
from tests.broker.model_api import (
    CHUNKED,
    KEY,
    LAST,
    answer,
    call,
    capability,
    chunk,
    granting,
    running,
)


def test_no_spelling_of_a_path_means_another_to_a_server():
    chance = random.Random(1)
    for _ in range(5000):
        calls.check_target(b"/v1" + b"".join(chance.choices(calls.TARGET_WORDS, k=4)))


def test_no_echo_passes_however_it_is_spelled_or_cut():
    chance = random.Random(2)
    for _ in range(300):
        calls.check_echo(bytes(chance.choices(b'ab%\\u0 "\n=', k=chance.randrange(40))))


def test_only_the_value_is_masked_in_a_longer_word():
    screen, text = Screen(KEY.encode()), f"before{KEY}after".encode()
    out = screen.feed(text[:30]) + screen.feed(text[30:]) + screen.finish()
    assert out == b"before" + b"*" * len(KEY) + b"after"


def test_what_every_key_of_a_kind_starts_with_is_no_echo():
    head = base64.urlsafe_b64encode(b'{"alg":"RS256","typ":"JWT"}') + b"." + b"claims" * 9 + b"."
    for shared in (b"sk-" + b"ant-api03-", b"A" * 21, head):
        screen, text = Screen(shared + KEY.encode()), b"such as " + shared + b"x" * 40
        assert (screen.whole(text), screen.has_masked) == (text, False)


def test_a_guess_tells_nothing_of_the_next_character():
    """Whoever knows a start of the key can have the upstream repeat it with one more."""
    key = KEY.encode()
    for known in set(range(4, len(key) - 1)) - set(range(19, len(key), 12)):
        right, wrong = (Screen(key) for _ in range(2))
        assert right.feed(key[: known + 1]) == wrong.feed(key[:known] + b"W")
        assert right.finish().count(b"*") == wrong.finish().count(b"*")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"paths": []}, "needs `upstream`, `header` and `paths`"),
        ({"header": None}, "needs `upstream`, `header` and `paths`"),
        ({"upstream": None}, "needs `upstream`, `header` and `paths`"),
        ({"upstream": "api.example"}, "expected a URL"),
        ({"upstream": "https://a:hidden@api.example"}, "no login or query"),
        ({"upstream": "https://api.example/?key=hidden"}, "no login or query"),
        ({"upstream": "https://api.example/a/../b"}, "dot segment"),
        ({"upstream": "http://1.2.3.4"}, "a public address needs https"),
        ({"upstream": "https://[::ffff:169.254.169.254]"}, "metadata"),
        ({"upstream": "http://metadata.google.internal"}, "metadata"),
        ({"header": "x-api-key: hidden"}, "expected a login header"),
        ({"header": "x-api-key: {value}\r\nA: b"}, "expected a login header"),
        ({"header": "Host: {value}"}, "expected a login header"),
        ({"paths": ["v1/messages"]}, "expected a path"),
        ({"paths": ["/v1/messages?beta=true"]}, "expected a path"),
        ({"paths": ["/v1/../a"]}, "expected a path"),
        ({"paths": ["/v1/**/a"]}, "may only come last"),
        ({"upstream": "http://localhost", "ca_file": "a"}, "needs an https"),
        ({"ca_file": "absent"}, "cannot read"),
        ({"ca_file": __file__}, "holds no certificate"),
    ],
)
def test_a_bad_policy_is_explained(tmp_path, change, message):
    given = {**capability("https://api.example", ca_file=None), **change}
    tables = granting({key: value for key, value in given.items() if value is not None})
    with pytest.raises(UsageError, match=message) as error:
        Policy(settings_from(tables, "policy", PolicyFile), tmp_path)
    assert "hidden" not in str(error.value)


@contextmanager
def in_process(folder, upstream, **timeouts):
    """A secrets broker whose clocks and idea of an address a test can change."""
    (folder / "key").write_text(KEY)
    policy = Policy(PolicyFile.model_validate(granting(capability(upstream))), folder)
    with ExitStack() as stack:
        paths = (folder / "requests.jsonl", folder / "alerts.jsonl")
        journal = Journal(*(stack.enter_context(closing(Channel(str(path)))) for path in paths))
        listener = stack.enter_context(closing(Listener(parse_address("agent=0"))))
        broker = Broker(policy, journal, Timeouts(**timeouts))
        with on_a_thread(broker, listener, SecretsSession, close_client):
            yield RunningBroker(listener.address.place[1], folder)


@pytest.mark.parametrize(
    ("has_tls", "kind", "status"),
    [(False, "is_public", 502), (True, "is_public", 200), (True, "is_metadata", 502)],
)
def test_a_name_cannot_lead_the_value_to_a_forbidden_address(
    tmp_path, monkeypatch, has_tls, kind, status
):
    with (
        running(tmp_path / "api.pem" if has_tls else None) as api,
        in_process(tmp_path, api.url) as broker,
    ):
        monkeypatch.setattr(route, kind, lambda _: True)  # the mock's own address stands in
        assert broker.ask(call("/v1/messages")).status == status
    refused = [("upstream_forbidden",)] * (status == 502)
    assert (broker.alerts("reason"), bool(api.seen)) == (refused, not refused)


def test_only_the_calls_own_clock_ends_a_pause(tmp_path):
    def play(handler):
        for part in (CHUNKED, chunk(b"a\n")):
            time.sleep(0.3)
            handler.send(part)

    with (
        running() as api,
        in_process(tmp_path, api.url, request_head=0.2, idle=0.2, call=0.55) as broker,
    ):
        api.play = play
        with broker.send(call("/v1/messages")) as task:
            wire.read_until(task, chunk(b"a\n"))
            with pytest.raises(ConnectionResetError):
                task.recv(1)


@pytest.mark.parametrize("framing", ["chunked", "counted", "until-closed"])
@pytest.mark.parametrize("says_goodbye", [True, False])
def test_a_slow_reader_gets_all_of_an_answer_after_which_the_upstream_closes(
    tmp_path, framing, says_goodbye
):
    event, count, client = b"a " * 500, 700, Client()
    sent = {
        "chunked": CHUNKED + chunk(event) * count + LAST,
        "counted": answer(event * count),
        "until-closed": b"HTTP/1.0 200 OK\r\n\r\n" + event * count,
    }

    def play(handler):
        handler.send(sent[framing])
        handler.close_connection = True
        if says_goodbye:
            handler.connection.unwrap()

    async def read_slowly(way):
        try:
            async with client.call(way, "GET", "/", [], None) as reply:
                return [await asyncio.sleep(0.005, piece) async for piece in reply.body]
        finally:
            await client.close()

    with running(tmp_path / "api.pem") as api:
        api.play, tls = play, ssl.create_default_context(cafile=tmp_path / "api.pem")
        pieces = asyncio.run(read_slowly(route.Route(route.split_upstream(api.url), "a", "b", tls)))
    assert b"".join(pieces) == event * count
