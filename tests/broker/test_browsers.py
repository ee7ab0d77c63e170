"""A web page gets nothing from a broker, and ordinary clients do."""

import subprocess
import sys

import pytest

from sandproof_broker.secrets.policy import PolicyFile
from tests.broker.process import allowing
from tests.broker.wire import head

POLICY = {
    "host_names": ["Secrets.Corp.Example."],
    "principals": [{"name": "agent", "capabilities": ["canary"]}],
}
BROWSERS = [
    *("Origin: http://page.example", "origin: null", "Origin:", "Origin: http://localhost"),
    *("Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none", "SEC-FETCH-DEST: empty"),
    *("Sec-Fetch-User: ?1", "Sec-Fetch-Mode: no-cors", "Sec-Fetch-Mode: navigate"),
    "Referer: http://page.example/",
]
REBOUND = [
    *("page.example", "page.example.:3129", "localhost.page.example", "127.0.0.1.page.example"),
    *("a.secrets.corp.example", "page.notinternal", "page.local", "localhost:1@page.example"),
    *("page.example:localhost", "[page.example]", "page.\xff"),
]
OURS = [
    *("localhost", "LOCALHOST.:3129", "127.0.0.1:3129", "192.0.2.1", "[::1]:3129"),
    *("secrets:3129", "lab_secrets_1", "secrets.agents.svc", "secrets.agents.svc.cluster.local"),
    *("host.docker.internal:3129", "secrets.corp.example:80"),
]
PYTHON = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], b'').read().decode())"
CLIENTS = {
    "curl": ["curl", "--silent", "-X", "POST"],
    "python": [sys.executable, "-c", PYTHON],
}


@pytest.fixture
def secrets(serve):
    return serve(POLICY, command="secrets", listen=["agent=0", "agent=unix:a.sock"])


def post(*headers, host="localhost"):
    return head("POST", "/capabilities/canary", *headers, host=host)


def test_a_browsers_headers_are_refused_and_alerted(secrets):
    for listener in (0, 1):
        assert secrets.ask(post("sec-fetch-mode: cors"), listener).status == 200
        for header in BROWSERS:
            response = secrets.ask(post("sec-fetch-mode: cors", header), listener)
            assert (header, response.status) == (header, 403)
    expected = [("canary", "browser_request", "high")] * len(BROWSERS) * 2
    assert secrets.alerts("capability", "reason", "severity") == expected
    assert secrets.requests("decision").count(("deny",)) == len(expected)


def test_a_name_that_a_page_could_own_is_refused_over_tcp(secrets):
    statuses = {host: secrets.ask(post(host=host)).status for host in (*REBOUND, *OURS)}
    assert statuses == {**dict.fromkeys(REBOUND, 403), **dict.fromkeys(OURS, 200)}
    assert secrets.alerts("reason") == [("unknown_host_name",)] * len(REBOUND)
    assert secrets.ask(post(host="page.example"), listener=1).status == 200
    assert secrets.ask(b"POST /capabilities/canary HTTP/1.0\r\n\r\n").status == 200


def test_the_name_that_a_listener_was_given_is_the_brokers_own(serve):
    # It resolves with no DNS, and is no IP address as a URL spells one.
    broker = serve(POLICY, command="secrets", listen=["agent=127.1:0"])
    assert [broker.ask(post(host=host)).status for host in ("127.1:80", "127.2:80")] == [200, 403]


@pytest.mark.parametrize("name", ["", "*.corp.example", "http://corp.example", "corp.example:80"])
def test_a_bad_host_name_is_explained(name):
    with pytest.raises(ValueError, match="expected a host name"):
        PolicyFile(host_names=[name], principals=[])


@pytest.mark.parametrize("command", CLIENTS.values(), ids=CLIENTS)
def test_an_ordinary_client_is_granted(secrets, command):
    url = f"http://localhost:{secrets.port}/capabilities/canary"
    assert subprocess.check_output([*command, url]).startswith(b"canary-")


def test_the_proxy_serves_a_browser_that_is_set_to_use_it_and_no_page(serve, upstream):
    broker, origin = serve(allowing(upstream.address)), "Origin: http://page.example"
    for path in ("/", f"//{upstream.address}/", f"/http://{upstream.address}/"):
        assert broker.ask(head("POST", path, origin, host=upstream.address)).status == 400
    assert not upstream.was_dialled()
    with broker.send(head("GET", f"http://{upstream.address}/", origin)), upstream.accept():
        assert broker.requests("decision") == [*[("deny",)] * 3, ("allow",)]
