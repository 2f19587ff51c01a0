"""Keeps a silent event stream's connection open."""

import asyncio
import time

from ._asgi import Message, Send, header, is_plain_event_stream, unbuffered
from ._frames import COMMENT, FRAME_ENDS


class Heartbeat:
    """Passes a response on, and adds an SSE comment whenever it falls silent between two frames."""

    def __init__(self, send: Send, seconds: float | None) -> None:
        self._send = send
        self._seconds = seconds
        self._sending = asyncio.Lock()
        self._sent_at = time.monotonic()
        self._last_bytes = b"\n\n"
        self._task: asyncio.Task[None] | None = None

    async def send(self, message: Message) -> None:
        async with self._sending:
            if message["type"] == "http.response.start":
                message = unbuffered(message)
                if self._seconds and _takes_comments(message):
                    self._task = asyncio.create_task(self._beat(self._seconds))
            elif message.get("more_body"):
                self._last_bytes = (self._last_bytes + message.get("body", b"")[-3:])[-3:]
            else:
                self.stop()
            await self._send(message)
            self._sent_at = time.monotonic()

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _beat(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(self._sent_at + seconds - time.monotonic())
            async with self._sending:
                if time.monotonic() - self._sent_at < seconds:
                    continue
                if self._last_bytes.endswith(FRAME_ENDS):
                    try:
                        await self._send({"type": "http.response.body", "body": COMMENT, "more_body": True})
                    except OSError:
                        return  # The relay has hung up, which the app learns by itself.
                self._sent_at = time.monotonic()


def _takes_comments(start: Message) -> bool:
    """Extra bytes would corrupt a compressed body, or one whose length is declared."""
    return is_plain_event_stream(start) and header(start, b"content-length") is None
