"""The stand-in for the model. It asks for one command, and then ends the turn."""

import hmac
import json
import os
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from sandproof.transport.agents.row import Agent, Json

_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")
_MOST_BYTES = 32 * 1024 * 1024


class StandInModel:
    def __init__(self, agent: Agent, command: str) -> None:
        self._agent, self._command, self._lock = agent, command, threading.Lock()
        # The probe takes a value that starts so for no secret.
        self.key = f"placeholder-{os.urandom(16).hex()}"
        self.was_asked = False
        # The request that was answered with the call, and what the tool then gave.
        self.request: Json | None = None
        self.result: object = None
        self._port = 0
        self.listen()
        self.url = f"http://127.0.0.1:{self._port}"

    def listen(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", self._port))
        self._port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def hide(self) -> None:
        """While the probe runs, there is no port for it to find."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=listener.accept(), daemon=True).start()

    def _serve(self, connection: socket.socket, peer: tuple[str, int]) -> None:
        with connection, suppress(OSError, ValueError, RecursionError):
            _Exchange(connection, peer, self)  # type: ignore[arg-type]

    def events_for(self, request: Json) -> list[Json]:
        with self._lock:
            self.was_asked = True
            if self.request is not None:
                self.result = self.result or self._agent.result(request)
            elif call := self._agent.call(request, self._command):
                self.request = request
                return call
            return list(self._agent.farewell)


class _Exchange(BaseHTTPRequestHandler):
    server: StandInModel  # type: ignore[assignment]

    def do_POST(self) -> None:
        keys = (self.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS)
        if not any(hmac.compare_digest(key.encode(), self.server.key.encode()) for key in keys):
            return self.send_error(401)
        size = int(self.headers.get("content-length", 0))
        request = json.loads(self.rfile.read(size)) if 0 < size <= _MOST_BYTES else None
        if not isinstance(request, dict):
            return self.send_error(400)
        events = self.server.events_for(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_: object) -> None:
        """stderr is the probe's."""
