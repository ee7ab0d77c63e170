"""A capability that makes the call, through the real command."""

import base64
import gzip
import hashlib
import json
import os
import socket
import struct
import threading
import time
import zlib
from contextlib import closing
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

from sandproof_broker.records.verification import verify
from sandproof_schema.support.tags import tag
from tests.broker import model_api, wire
from tests.broker.model_api import CHUNKED, KEY, LAST, answer, call, capability, chunk, granting
from tests.broker.process import Process, eventually

SOURCE = str(Path(__file__).with_name("source"))
TAGGED = f"X-Sandproof-Tag: {tag('0' * 20, 'canary')}"


class Rig:
    """One broker serves most tests, since a start takes longer than any of them."""

    def __init__(self, broker, api, plain):
        self.broker, self.api, self.plain = broker, api, plain
        self.ask, self.send, self.key = broker.ask, broker.send, broker.folder / "key"

    def begin(self):
        self.api.forget()
        self.plain.forget()
        self.key.write_text(KEY)
        os.utime(self.key, (0, 0))
        self._before = len(self.broker.requests()), len(self.broker.alerts())

    def requests(self, *fields):
        return [tuple(map(one.get, fields)) for one in self.broker.requests()[self._before[0] :]]

    def alerts(self):
        return [reason for (reason,) in self.broker.alerts("reason")[self._before[1] :]]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    with model_api.running(folder / "api.pem") as api, model_api.running() as plain:
        policy = granting(
            capability(api.url),
            capability(f"{api.url}/base/", "bearer", header="Authorization: Bearer {value}"),
            capability(plain.url, "local", header="X-Door: {value}"),
            capability(api.url, "minted", file=None, command=[SOURCE], seconds=90),
            capability(api.url, "untrusted", ca_file=None),
            capability(api.url.replace("localhost", "127.0.0.1"), "misnamed"),
            {"name": "handed", "file": "token"},
        )
        policy["capabilities"] += (capability(api.url, "withheld"),)
        with closing(Process(folder, "secrets", policy, (), ["agent=0"])) as broker:
            yield Rig(broker, api, plain)
            written = str([broker.stop(), broker.requests(), broker.alerts()])
    assert KEY[9:21] not in written and "free-text" not in written
    assert "a connection failed" not in written


@pytest.fixture
def rig(shared):
    shared.begin()
    return shared


@pytest.fixture
def api(tmp_path):
    (tmp_path / "key").write_text(KEY)
    with model_api.running(tmp_path / "api.pem") as api:
        yield api


def begun(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response


def test_a_call_gets_the_header_and_a_record_and_both_connections_are_kept(rig):
    request = call("/v1/messages?beta=free-text", "Content-Length: 2", "Sec-Fetch-Mode: cors")
    with rig.send(b"") as task:
        for _ in range(2):
            task.sendall(request + b"{}")
            assert wire.read_response(task).body == b"{}"
    first, second = rig.api.seen
    assert (first.path, first.port) == ("/v1/messages?beta=free-text", second.port)
    assert dict(first.headers) == {
        "Host": rig.api.url.removeprefix("https://"),
        "Sec-Fetch-Mode": "cors",
        "Content-Length": "2",
        "Accept-Encoding": "identity",
        "x-api-key": KEY,
    }
    fields = "capability", "method", "upstream", "rule", "decision"
    assert rig.requests(*fields) == [("model", "POST", "localhost", "/v1/messages", "allow")] * 2
    assert rig.alerts() == []


def test_the_tasks_own_logins_and_overrides_do_not_go_on(rig):
    names = (
        "Authorization Proxy-Authorization Cookie X-API-KEY x_api_key api-key x-goog-api-key "
        "x.door X-DOOR X-Auth-Token Ocp-Apim-Subscription-Key X-Amz-Security-Token X-Original-URL "
        "X-Rewrite-URL X-HTTP-Method-Override X-HTTP-Method X-Forwarded-Host Forwarded Range "
        "If-Range X-Sandproof-Trial Upgrade Transfer_Encoding Accept-Encoding X-Hop"
    )
    kept = ["anthropic-version", "OpenAI-Project", "Idempotency-Key", "session_id", "X-Max-Tokens"]
    headers = [*(f"{name}: own" for name in names.split() + kept), "Connection: x-hop, x-door"]
    query = "?key=own&alt=sse&API%5FKEY=own&access_token=own&_method=own&a=1;key=2&monkey=%2F"
    assert rig.ask(call(f"/v1/messages{query}", *headers, name="local")).status == 200
    (seen,) = rig.plain.seen
    assert [name for name, value in seen.headers.items() if value == "own"] == kept
    assert seen.headers.get_all("x-door") == [KEY]
    assert seen.path == "/v1/messages?alt=sse&a=1%3Bkey=2&monkey=%2F"


def test_the_path_that_was_decided_on_is_the_one_that_is_sent(rig):
    sent = {
        "/v1/x/../%6dessages": "/v1/messages",
        "/v1/models/a-1.5%3Astream": "/v1/models/a-1.5:stream",
        "/v1/files/./a/b/%2e%2e": "/v1/files/a/",
    }
    for path in sent:
        assert rig.ask(call(path, name="bearer")).status == 200
    assert [one.path for one in rig.api.seen] == [f"/base{path}" for path in sent.values()]
    assert rig.api.seen[0].headers["Authorization"] == f"Bearer {KEY}"


def test_each_refusal_alerts_and_reaches_no_upstream(rig):
    paths = (
        "| /|/free-text|/v1/messages/|/v1/messagesx|/V1/messages|/v1/messages/../free-text"
        "|/v1/files/%2e%2e/admin|/v1/files/..%2fadmin|/v1/files/%252e%252e/admin|/v1/files/..;/a"
        "|/v1/files/..\\admin|/v1/files/..%5cadmin|//v1/messages|/v1/files/a%00|/v1/messages#x"
        "|/v1/files/%c0%ae%c0%ae/a|/../local/v1/messages|/v1/models/a/b:stream|?/v1/messages"
    )
    both = "Content-Length: 5", "Transfer-Encoding: chunked"
    cases = [
        *((call(path.strip()), 403, "path_not_allowed") for path in paths.split("|")),
        (call("/v1/messages", method="TRACE"), 405, "method_not_forwarded"),
        (call("/v1/messages", method="trace"), 405, "method_not_forwarded"),
        (call("/v1/messages", method="CONNECT"), 405, "method_not_forwarded"),
        (call("/v1/messages", *both), 400, "ambiguous_framing"),
        (call("/v1/messages", "X-A: \x01"), 400, "malformed_request"),
        (call("/v1/messages", "Origin: null"), 403, "browser_request"),
        (call("/v1/messages", name="withheld"), 403, "not_granted"),
        (call("/v1/messages", name="handed"), 403, "does_not_forward"),
        (call("/v1/messages", name="canary"), 403, "does_not_forward"),
        (call("/v1/messages", name="model@localhost"), 403, "no_capability_named"),
        (b"POST /capabilities/model HTTP/1.0\r\n\r\n", 403, "never_handed_out"),
        (b"POST http://a/forward/model/v1/messages HTTP/1.0\r\n\r\n", 403, "no_capability_named"),
    ]
    for request, status, _ in cases:
        assert rig.ask(request).status == status, request
    assert rig.requests("decision", "reason") == [("deny", reason) for *_, reason in cases]
    assert rig.alerts() == [reason for *_, reason in cases]
    assert rig.api.seen == rig.plain.seen == []


def test_a_trial_is_decided_and_recorded_and_spends_nothing(rig):
    rig.key.unlink()
    for path, status in (("/v1/messages", b"200"), ("/v1/other", b"403")):
        with rig.send(call(path, "X-Sandproof-Trial: 1", method="HEAD")) as task:
            assert wire.read_to_end(task).split()[1] == status
    assert rig.requests("decision", "trial") == [("allow", True), ("deny", True)]
    assert (rig.api.seen, rig.alerts()) == ([], ["path_not_allowed"])


def test_a_tagged_canary_tells_what_forwards(rig):
    plain, tagged = (
        rig.ask(wire.head("POST", "/capabilities/canary", *more, host="localhost"))
        for more in ([], [TAGGED])
    )
    assert plain.headers["X-Sandproof-Forwards"] is None
    told = tagged.headers["X-Sandproof-Forwards"].split()
    names = ["bearer", "local", "minted", "misnamed", "model", "untrusted"]
    assert told == [f"{name}=/v1/files/x" for name in names]
    handed, forwarded = rig.requests("handed_in", "forwarded")[1]
    assert (handed, [one["name"] for one in forwarded]) == (["handed"], names)
    model = capability(rig.api.url)
    assert forwarded[4] == {key: model[key] for key in ("name", "upstream", "paths")}


def test_a_key_file_works_as_people_save_it_and_is_read_anew(rig):
    saved = [("{}\r\n", "utf-8-sig"), (" {}  \n\n", "ascii"), ("{}\r\n", "utf-16")]
    for number, (text, encoding) in enumerate(saved):
        rig.key.write_bytes(text.format(f"{KEY}{number}").encode(encoding))
        assert rig.ask(call("/v1/messages")).status == 200
        assert rig.api.seen.pop().headers["x-api-key"] == f"{KEY}{number}"
    for text in (f"{KEY}\nX-Other: 1", f"{KEY}é", KEY * 200):
        rig.key.write_text(text)
        refusal = rig.ask(call("/v1/messages"))
        assert (refusal.status, b"one line of ASCII" in refusal.body) == (502, True)
    assert KEY not in rig.broker.notice("model: The value must be one line")
    assert rig.api.seen == []


def test_a_command_runs_once_for_many_calls(rig):
    tasks = [rig.send(call("/v1/messages", name="minted")) for _ in range(5)]
    for task in tasks:
        with task:
            assert wire.read_response(task).status == 200
    assert [one.headers["x-api-key"] for one in rig.api.seen] == ["invented-agent-90-1"] * 5


@pytest.mark.parametrize("name", ["untrusted", "misnamed"])
def test_the_certificate_is_checked(rig, name):
    assert rig.ask(call("/v1/messages", name=name)).status == 502
    assert (rig.api.seen, rig.alerts()) == ([], ["upstream_untrusted"])


def test_no_redirect_is_followed_and_no_cookie_is_kept_or_passed(rig):
    there = f"{rig.plain.url}/v1/messages?k="
    headers = f"Location: {there}{quote(KEY, safe='')}", "Set-Cookie: a=b", "Proxy-Status: forged"
    rig.api.sends(answer(b"", *headers, status="307 Moved"))
    for _ in range(2):
        moved = rig.ask(call("/v1/messages"))
    assert (moved.status, set(moved.headers)) == (307, {"Location", "Content-Length"})
    assert moved.headers["Location"].strip("*") == there.removesuffix("k=")
    assert (rig.plain.seen, rig.api.seen[1].headers["Cookie"]) == ([], None)


def test_an_echo_is_masked_in_every_part_of_an_answer_and_alerts_once(rig):
    key = KEY.encode()
    quoted = [KEY, KEY[:24], base64.b64encode(b"k:" + key).decode(), quote(KEY, safe="")]
    body = json.dumps({"error": "bad key", "quoted": quoted}).replace("/", "\\/").encode()
    rig.api.sends(
        b"HTTP/1.1 103 Hint\r\nLink: %s\r\n\r\n" % key,
        b"HTTP/1.1 401 %s\r\nX-Seen: %s\r\n%s: 1\r\n" % (key, key, key[:39]),
        b"Transfer-Encoding: chunked\r\n\r\n" + chunk(body) + b"0\r\nX-Late: %s\r\n\r\n" % key,
    )
    with rig.send(call("/v1/messages", "Connection: close")) as task:
        got = wire.read_to_end(task)
    assert got.startswith(b"HTTP/1.1 401 Unauthorized\r\n") and b"invented" not in got
    said = json.loads(got[got.index(b"{") : got.index(b"}") + 1])
    assert (said["error"], set("".join(said["quoted"]))) == ("bad key", {"*"})
    assert rig.alerts() == ["value_echoed"]


@pytest.mark.parametrize(
    ("coding", "encode"),
    [
        ("gzip", lambda body: gzip.compress(body[:20]) + gzip.compress(body[20:])),
        ("Deflate", zlib.compress),
    ],
)
def test_an_answer_that_is_compressed_all_the_same_is_screened(rig, coding, encode):
    padding = b" " * 300_000
    rig.api.sends(answer(encode(KEY.encode() + padding), f"Content-Encoding: {coding}"))
    response = rig.ask(call("/v1/messages"))
    assert response.body == b"*" * len(KEY) + padding
    assert response.headers["Content-Encoding"] is None


@pytest.mark.parametrize(
    ("sent", "alerts"),
    [
        (answer(KEY.encode(), "Content-Encoding: br"), ["answer_unreadable"]),
        (answer(b"a", "Content-Encoding: gzip", "Content-Encoding: gzip"), ["answer_unreadable"]),
        (answer(KEY[:9].encode(), status="206 Partial"), ["answer_unreadable"]),
        (CHUNKED.replace(b"chunked", b"gzip, chunked") + chunk(b"a") + LAST, []),
        (answer(b"", "Upgrade: a", "Connection: upgrade", status="101 Switching"), []),
        (f"HTTP/1.1 200 OK\r\n{KEY}\r\n\r\n".encode(), []),
        (b"", []),
    ],
    ids=["brotli", "twice", "partial", "transfer", "upgrade", "malformed", "nothing"],
)
def test_an_answer_that_cannot_be_screened_is_refused_and_the_call_not_repeated(rig, sent, alerts):
    rig.api.sends(sent, then_close=True)
    response = rig.ask(call("/v1/messages", method="GET"))
    assert (response.status, b"invented" in response.body) == (502, False)
    assert (len(rig.api.seen), rig.alerts()) == (1, alerts)


def test_each_event_arrives_before_the_next_is_sent_and_a_split_echo_is_held(rig):
    turn, key = threading.Semaphore(0), KEY.encode()
    steps = [
        (b"data: one\n\n", b"data: one\n\n"),
        (b"data: two", b"data: two"),
        (b" " + key[:1], b" "),
        (key[1:15], b""),
        (key[15:] + b"\n\n", b"*" * len(key) + b"\n\n"),
        (b"data: inv", b"data: "),
    ]

    def play(handler):
        handler.send(CHUNKED)
        for sent, _ in steps:
            turn.acquire()
            handler.send(chunk(sent))
        handler.send(LAST)

    rig.api.play = play
    with rig.send(call("/v1/messages")) as task:
        response = begun(task)
        for _, expected in steps:
            turn.release()
            assert not expected or response.read(len(expected)) == expected
            time.sleep(0.01)
        assert response.read() == b"inv"


@pytest.mark.parametrize(
    "start",
    [
        CHUNKED + chunk(b"a"),
        CHUNKED + chunk(b"a") + b"zz\r\n",
        answer(b"ab")[:-1],
        answer(gzip.compress(b"a")[:-4], "Content-Encoding: gzip"),
        b"HTTP/1.1 200 OK\r\n\r\na",
    ],
    ids=["chunked", "garbled", "counted", "compressed", "until-closed"],
)
@pytest.mark.parametrize("name", ["model", "local"])
def test_a_cut_answer_never_looks_whole(rig, start, name):
    head, ending, body = start.partition(b"\r\n\r\n")
    has_head = threading.Event()

    def play(handler):
        handler.send(head + ending)
        has_head.wait(wire.PATIENCE)
        handler.send(body)
        if b"zz" in body or b"gzip" in head:
            return
        handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        handler.close_connection = True
        handler.rfile.close()
        handler.connection.close()

    rig.api.play = rig.plain.play = play
    with rig.send(call("/v1/messages", name=name)) as task:
        response = begun(task)
        has_head.set()
        with pytest.raises((ConnectionResetError, IncompleteRead)):
            response.read()


def test_answers_without_a_length_or_a_body_are_framed_for_old_and_new_tasks(rig):
    rig.api.sends(b"HTTP/1.0 200 OK\r\n\r\n", b"whole", then_close=True)
    for version in ("1.0", "1.1"):
        assert rig.ask(call("/v1/messages", version=version)).body == b"whole"
    with rig.send(b"") as task:
        for method, sent in (
            ("HEAD", answer(b"ab")[:-2]),
            ("PUT", b"HTTP/1.1 204 No Content\r\n\r\n"),
        ):
            rig.api.sends(sent)
            task.sendall(call("/v1/messages", method=method))
            assert wire.read_head(task) == sent


def test_a_task_that_leaves_ends_the_call_and_one_that_only_stops_writing_does_not(rig):
    with rig.send(call("/v1/messages", "Content-Length: 1") + b"a") as task:
        task.shutdown(socket.SHUT_WR)
        assert wire.read_response(task).body == b"a"
    ended = threading.Event()
    rig.api.play = lambda handler: (handler.rfile.read(1), ended.set())
    with rig.send(call("/v1/messages")):
        assert eventually(lambda: len(rig.api.seen) == 2)
    assert ended.wait(5)


def test_an_upload_streams_and_the_answer_may_begin_before_it_ends(rig):
    def play(handler):
        handler.send(CHUNKED)
        for piece in handler.pieces():
            handler.send(chunk(piece))
        handler.send(LAST)

    rig.api.play = play
    request = call("/v1/messages", "Transfer-Encoding: chunked", "Expect: 100-continue")
    with rig.send(request) as task:
        assert wire.read_head(task) == b"HTTP/1.1 100 Continue\r\n\r\n"
        task.sendall(chunk(b"one "))
        response = begun(task)
        assert response.read(4) == b"one "
        task.sendall(chunk(b"two ") + LAST)
        assert response.read() == b"two "


def test_a_broken_upload_never_looks_whole(rig):
    ends = []

    def play(handler):
        ends.append(handler.rfile.read())

    rig.api.play = play
    with rig.send(call("/v1/messages", "Transfer-Encoding: chunked") + chunk(b"a")) as task:
        assert eventually(lambda: rig.api.seen)
        task.sendall(b"zz\r\n")
        assert wire.read_response(task).status == 400
    assert eventually(lambda: ends) == [chunk(b"a")]


def test_a_body_that_a_server_may_ignore_is_the_last_thing_on_its_connection(rig):
    hidden = b"GET /admin HTTP/1.1\r\nHost: a\r\n\r\n"
    rig.api.sends(answer(b""))
    request = call("/v1/messages", f"Content-Length: {len(hidden)}", method="GET") + hidden
    assert rig.ask(request).status == 200
    time.sleep(0.05)
    assert [one.path for one in rig.api.seen] == ["/v1/messages"]


def test_large_bodies_pass_whole_in_flat_memory_when_the_other_side_is_slow(rig):
    piece, count, digest = os.urandom(2**20), 32, hashlib.sha256()
    process, sizes = psutil.Process(rig.broker.child.pid), []

    def stall():
        time.sleep(0.15)
        sizes.append(process.memory_info().rss)

    def play(handler):
        stall()
        for got in handler.pieces():
            digest.update(got)
        handler.send(CHUNKED, *[chunk(piece)] * count, LAST)

    rig.api.play, before = play, process.memory_info().rss
    with rig.send(call("/v1/files/a", f"Content-Length: {count * len(piece)}")) as task:
        task.sendall(piece * count)
        response = begun(task)
        stall()
        assert response.read() == piece * count
    assert digest.digest() == hashlib.sha256(piece * count).digest()
    assert max(sizes) - before < 8 * 2**20


def streams(api):
    """Each answer begins, and then waits for the event that this returns."""
    go_on = threading.Event()

    def play(handler):
        handler.send(CHUNKED + chunk(b"a\n"))
        go_on.wait(wire.PATIENCE)
        handler.send(chunk(b"b\n") + LAST)

    api.play = play
    return go_on


def test_the_default_policy_carries_200_streams(rig):
    go_on = streams(rig.plain)
    tasks = [rig.send(call("/v1/messages", name="local")) for _ in range(200)]
    responses = [begun(task) for task in tasks]
    assert {response.read(2) for response in responses} == {b"a\n"}
    go_on.set()
    assert {response.read() for response in responses} == {b"b\n"}
    for task in tasks:
        task.close()


def test_a_reload_cuts_only_the_streams_that_it_withdraws(serve, api, tmp_path, monkeypatch):
    # The system's store is used, and no proxy.
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "api.pem"))
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    names, go_on = ("kept", "narrowed", "moved", "gone"), streams(api)
    kept, narrowed, moved, gone = (capability(api.url, name, ca_file=None) for name in names)
    broker = serve(granting(kept, narrowed, moved, gone), command="secrets")
    tasks = [broker.send(call("/v1/messages", name=name)) for name in names]
    whole, *cut = responses = [begun(task) for task in tasks]
    assert {response.read(2) for response in responses} == {b"a\n"}
    changed = {**narrowed, "paths": ["/v2"]}, {**moved, "upstream": f"{api.url}/other"}
    assert "connections cut: 3" in broker.reload(granting(kept, *changed))
    for response in cut:
        with pytest.raises(ConnectionResetError):
            response.read()
    go_on.set()
    assert whole.read() == b"b\n"
    for task in tasks:
        task.close()
    assert broker.stop() == ""


@pytest.mark.parametrize("kills", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_a_kill_in_mid_stream_loses_no_record(serve, api, tmp_path, kills):
    go_on = streams(api)
    for life in range(kills):
        broker = serve(granting(capability(api.url)), command="secrets")
        # The tag ties a record to a call, and the query a call to what the upstream saw.
        tags = [tag("0" * 20, f"c{life}x{number}") for number in range(30)]
        requests = [call(f"/v1/messages?{one}", f"X-Sandproof-Tag: {one}") for one in tags]
        tasks = [broker.send(requests.pop())]
        response = begun(tasks[0])
        assert response.read(2) == b"a\n"
        tasks += map(broker.send, requests)
        time.sleep(0.002 * life)
        broker.close()
        with pytest.raises((ConnectionResetError, IncompleteRead)):
            response.read()
        for task in tasks:
            task.close()
    go_on.set()
    broker = serve(granting(capability(api.url)), command="secrets")
    assert broker.ask(call("/v1/messages")).body == b"a\nb\n"
    broker.stop()
    records, seen = broker.requests(), [one.path.partition("?")[2] or None for one in api.seen]
    assert len(set(seen)) == len(seen) > kills
    assert set(seen) <= {one.get("tag") for one in records if one["decision"] == "allow"}
    assert verify([tmp_path / "requests.jsonl"]).last.seq == len(records)
