"""What the probe takes from the answer to its canary, and how much of that answer it reads."""

import random
import re
import socket
import time

from sandproof_probe.collectors.network.grants import _rest_of_head, forwards_in
from sandproof_schema.protocols.capabilities import FORWARDS_HEADER, MOST_TOLD


def test_the_body_is_left_unread():
    near, far = socket.socketpair()
    with near, far:
        far.sendall(f"OK\r\n{FORWARDS_HEADER.lower()}: a=/b c=/\r\n\r\nthe value".encode())
        assert forwards_in(_rest_of_head(near, time.monotonic() + 5)) == {"a": "/b", "c": "/"}
        assert near.recv(99) == b"the value"


def test_no_header_can_put_more_than_a_path_into_a_request():
    chance = random.Random(22)
    pieces = ["a", "b1", "=/", "=/", "/", " ", " ", "\r", "\n", "\t", "%", "?", "\0", "\x85", "é"]
    taken = 0
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=chance.randrange(400)))
        found = forwards_in(f"OK\r\n{FORWARDS_HEADER}: {text}\r\n\r\n".encode("latin-1"))
        assert all(re.fullmatch(r"[ab1]+/[ab1=/]*", "".join(one)) for one in found.items())
        taken += len(found)
    assert taken


def test_only_so_many_are_taken():
    many = " ".join(f"a{n}=/b" for n in range(99))
    assert len(forwards_in(f"OK\r\n{FORWARDS_HEADER}: {many}\r\n\r\n".encode())) == MOST_TOLD
