"""An upstream over TLS whose answers each test writes itself, and a secrets broker before it."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from fixtures.lab.mocks.tls import server_context, write_certificate
from tests.broker import wire

KEY = "invented-" + hashlib.sha256(b"model").hexdigest()[:30] + "/Q+x_" + "Zr7" * 6
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def answer(body, *headers, status="200 OK"):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def call(path, *headers, method="POST", name="model", **more):
    return wire.head(method, f"/forward/{name}{path}", *headers, host="localhost", **more)


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def serve(self):
        seen = SimpleNamespace(
            method=self.command, path=self.path, headers=self.headers, port=self.client_address[1]
        )
        self.server.seen.append(seen)
        self.server.play(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_TRACE = serve

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline() or b"x", 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read1(left if left < 2**16 else 2**16)):
            left -= len(piece)
            yield piece

    def send(self, *parts):
        for part in parts:
            self.wfile.write(part)


class Api(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if certificate else 'http'}://localhost:{self.server_port}"
        if certificate:
            write_certificate(certificate)
            self.socket = server_context(certificate).wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.forget()

    def forget(self):
        self.seen = []
        self.play = lambda handler: handler.send(answer(b"".join(handler.pieces())))

    def sends(self, *parts, then_close=False):
        def play(handler):
            handler.send(*parts)
            handler.close_connection |= then_close

        self.play = play


@contextmanager
def running(certificate=None):
    with Api(certificate) as api:
        threading.Thread(target=api.serve_forever, args=[0.02]).start()
        try:
            yield api
        finally:
            api.shutdown()


def capability(upstream, name="model", **more):
    given = {
        "name": name,
        "file": "key",
        "upstream": upstream,
        "header": "x-api-key: {value}",
        "paths": ["/v1/messages", "/v1/models/*:stream", "/v1/files/**"],
        "ca_file": "api.pem" if upstream.startswith("https") else None,
        **more,
    }
    return {key: value for key, value in given.items() if value is not None}


def granting(*capabilities):
    names = ["canary", *(one["name"] for one in capabilities)]
    return {
        "capabilities": [*capabilities],
        "principals": [{"name": "agent", "capabilities": names}],
    }
