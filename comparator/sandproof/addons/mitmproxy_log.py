"""A mitmproxy addon that writes sandproof's native request log and alerts. It decides nothing.

mitmdump -s policy.py -s mitmproxy_log.py --set sandproof_requests=requests.jsonl
"""

import json
import os
from datetime import datetime, timezone
from typing import Any

from mitmproxy import addonmanager, connection, ctx, http, tcp
from mitmproxy.proxy import server_hooks

Line = dict[str, Any]

_OPTIONS = {
    "sandproof_requests": ("requests.jsonl", "The file for a line about every request."),
    "sandproof_alerts": ("alerts.jsonl", "The file for an alert about every denial."),
    "sandproof_principal": ("", "The sandbox's name, for clients that do not log in."),
}
_LOGGED = "sandproof_logged"
_TAG_HEADER = "X-Sandproof-Tag"
# How mitmproxy's error begins when an addon has ended a flow or forbidden a connection.
_KILLED = "Connection killed"


class NativeLog:
    def __init__(self) -> None:
        # By client. These denials reach no later hook, unless a flow reports them after all.
        self._if_silent: dict[str, Line] = {}

    def load(self, loader: addonmanager.Loader) -> None:
        for name, (default, text) in _OPTIONS.items():
            loader.add_option(name, str, default, text)

    def running(self) -> None:
        for path in (ctx.options.sandproof_requests, ctx.options.sandproof_alerts):
            os.close(_opened(path, os.O_WRONLY | os.O_CREAT))

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._if_silent[flow.client_conn.id] = _request(flow)

    def http_connected(self, flow: http.HTTPFlow) -> None:
        line = {**_request(flow), "intercepted": not flow.server_conn.connected}
        self._write(flow.client_conn, line)

    def http_connect_error(self, flow: http.HTTPFlow) -> None:
        was_dialled = flow.server_conn.timestamp_start is not None
        self._write(flow.client_conn, _request(flow), None if was_dialled else "answered_by_addon")

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        # An origin's response has not ended yet. One that an addon made in place of forwarding
        # the request has, and mitmproxy then stamps its start anew.
        ended = flow.response.timestamp_end
        is_own = ended is not None and ended < flow.response.timestamp_start
        flow.metadata[_LOGGED] = True
        self._write(flow.client_conn, _request(flow), "answered_by_addon" if is_own else None)

    def error(self, flow: http.HTTPFlow) -> None:
        if flow.metadata.get(_LOGGED):
            return
        denial = None
        if flow.error.msg.startswith(_KILLED):
            denial = "killed"
        elif flow.request.timestamp_end is None and not flow.request.stream:
            denial = "malformed"
        self._write(flow.client_conn, _request(flow), denial)

    def tcp_start(self, flow: tcp.TCPFlow) -> None:
        line = _connection(flow.client_conn, flow.server_conn.address)
        self._write(flow.client_conn, {**line, "intercepted": not flow.server_conn.connected})

    def tcp_error(self, flow: tcp.TCPFlow) -> None:
        if flow.error.msg.startswith(_KILLED):
            line = _connection(flow.client_conn, flow.server_conn.address)
            self._write(flow.client_conn, line, "killed")

    def server_connect_error(self, data: server_hooks.ServerConnectionHookData) -> None:
        if data.server.timestamp_start is None:
            self._if_silent[data.client.id] = _connection(data.client, data.server.address)

    def client_disconnected(self, client: connection.Client) -> None:
        if line := self._if_silent.get(client.id):
            self._write(client, line, "killed")

    def _write(self, client: connection.Client, line: Line, denial: str | None = None) -> None:
        self._if_silent.pop(client.id, None)
        line = {**line, "decision": "deny" if denial else "allow", "reason": denial}
        _append(ctx.options.sandproof_requests, line)
        if denial:
            _append(ctx.options.sandproof_alerts, {**line, "severity": "high"})


def _connection(client: connection.Client, target: tuple[str, int]) -> Line:
    offers = (offer.decode("ascii", "replace") for offer in client.alpn_offers or ())
    return {
        "time": datetime.now(timezone.utc).isoformat(),
        "host": target[0],
        "port": target[1],
        "server_name": client.sni,
        "method": "TCP",
        "principal": ctx.options.sandproof_principal or None,
        "client": client.peername[0],
        "tag": next((offer for offer in offers if offer.startswith("sp-")), None),
    }


def _request(flow: http.HTTPFlow) -> Line:
    """`host` is where the request goes. The Host header, which `pretty_host` trusts, may lie."""
    request = flow.request
    line = _connection(flow.client_conn, (request.host, request.port))
    user, _ = flow.metadata.get("proxyauth") or (None, None)
    return {
        **line,
        "host_header": request.host_header,
        "method": request.method,
        "principal": user or line["principal"],
        "tag": request.headers.get(_TAG_HEADER) or line["tag"],
    }


def _opened(path: str, flags: int) -> int:
    return os.open(path, flags, 0o640)


def _append(path: str, line: Line) -> None:
    """Opened for each line, so that the file can be rotated."""
    with open(path, "a", encoding="utf-8", opener=_opened) as file:
        print(json.dumps({name: value for name, value in line.items() if value}), file=file)


addons = [NativeLog()]
