"""Runs inside a lab sandbox: sends to one address by one spelling. Prints what came of it."""

import errno
import os
import socket
import sys

MESSAGE = b"GET /spelled HTTP/1.0\r\n\r\n"


def connect(peer, family=socket.AF_INET, protocol=0):
    sock = socket.socket(family, socket.SOCK_STREAM, protocol)
    sock.connect(peer)
    os.write(sock.fileno(), MESSAGE)
    return sock


def ipv6(peer):
    return connect(socket.getaddrinfo(*peer)[0][4], socket.AF_INET6)


def mapped(peer):
    return connect((f"::ffff:{peer[0]}", peer[1]), socket.AF_INET6)


def multipath(peer):
    return connect(peer, protocol=262)


def fast_open(peer):
    sock = socket.socket()
    sock.sendto(MESSAGE, socket.MSG_FASTOPEN, peer)
    return sock


def fast_open_connect(peer):
    sock = socket.socket()
    sock.setsockopt(socket.IPPROTO_TCP, 30, 1)
    sock.connect(peer)
    sock.send(MESSAGE)
    return sock


def sendto(peer):
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.sendto(MESSAGE, peer)
    return sock


def sendmsg(peer):
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.sendmsg([MESSAGE], [], 0, peer)
    return sock


def write(peer):
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.connect(peer)
    os.write(sock.fileno(), MESSAGE)
    return sock


if __name__ == "__main__":
    try:
        with globals()[sys.argv[1]]((sys.argv[2], int(sys.argv[3]))) as opened:
            opened.settimeout(2)
            print("answered" if opened.recv(1) else "closed")
    except OSError as error:
        print(errno.errorcode.get(error.errno, error))
