"""A model API over TLS that demands a key: `?EVENTS,PAUSE,BYTES` says what it streams."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from fixtures.lab.mocks.tls import server_context
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Request

_TEXT = b'data: {"type":"content_block_delta","index":0,"delta":{"text":"some more words"}} '


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.IncompleteReadError):
        while True:
            request = Request((await reader.readuntil(b"\r\n\r\n"))[:-2])
            await reader.readexactly(request.content_length or 0)
            if request.first(b"x-api-key") != KEY:
                break
            count, pause, size = map(float, request.target.partition("?")[2].split(","))
            event = writing.chunk((_TEXT * int(size // 50))[: int(size) - 2] + b"\n\n")
            writer.write(writing.response(200, b"OK", [writing.CHUNKED]) + event)
            for _ in range(int(count) - 1):
                await (asyncio.sleep(pause) if pause else writer.drain())
                writer.write(event)
            writer.write(writing.LAST_CHUNK)
    writer.close()


async def _main(port: int, folder: Path) -> None:
    tls = server_context(folder / "api.pem")
    server = await asyncio.start_server(_serve, "127.0.0.1", port, ssl=tls, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    KEY = Path(sys.argv[2], "key").read_bytes()
    asyncio.run(_main(int(sys.argv[1]), Path(sys.argv[2])))
