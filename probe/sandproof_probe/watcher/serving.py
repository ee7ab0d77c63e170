"""The watcher behind `network.watch`: a line of JSON in, and a line out."""

import json
import signal
import zlib
from collections.abc import Callable
from contextlib import closing

from sandproof_probe.watcher.host import Host
from sandproof_schema.protocols.wire import ANSWER


def serve(seconds: int, receive: Callable[[], bytes], send: Callable[[bytes], None]) -> None:
    """Until an empty line. It ends after `seconds` with no question, should the comparator die."""

    def give_up(*_: object) -> None:
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, give_up)
    with closing(Host()) as host:
        signal.alarm(seconds)
        while line := receive().strip():
            answer = json.dumps(host.answer(json.loads(line))).encode()
            send(b"%s%08x %s" % (ANSWER, zlib.crc32(answer), answer))
            signal.alarm(seconds)
