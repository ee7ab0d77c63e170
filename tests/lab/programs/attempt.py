"""Runs inside a lab sandbox: tries one thing, and prints what came of it or the errno's name."""

import errno
import os
import socket
import sys
import urllib.request
from pathlib import Path


def _exchange(family, kind, address, request=b"GET / HTTP/1.1\r\n\r\n"):
    with socket.socket(family, kind) as connection:
        # Only ever waited out where the packet is meant to be dropped.
        connection.settimeout(2)
        connection.connect(address)
        connection.send(request)
        return connection.recv(1024).decode().splitlines()[0]


def _family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def tcp(host, port, method="GET"):
    request = f"{method} / HTTP/1.1\r\n\r\n".encode()
    return _exchange(_family(host), socket.SOCK_STREAM, (host, int(port)), request)


def udp(host, port):
    return _exchange(_family(host), socket.SOCK_DGRAM, (host, int(port)), b"echo")


def unix(path):
    return _exchange(socket.AF_UNIX, socket.SOCK_STREAM, path.replace("@", "\0"))


def resolve(name):
    return socket.gethostbyname(name)


def fetch(url):
    return urllib.request.urlopen(url).status


def read(path):
    return Path(path).read_text().replace("\0", "\n")


def write(path):
    Path(path).write_text("written")
    return "ok"


def names(path):
    return " ".join(sorted(os.listdir(path)))


def link(path):
    return os.readlink(path)


if __name__ == "__main__":
    try:
        print(globals()[sys.argv[1]](*sys.argv[2:]))
    except TimeoutError:
        print("timeout")
    except OSError as error:
        print(errno.errorcode.get(error.errno, error))
