"""Sends a kept run down one of the relay's connections."""

import asyncio
from contextlib import suppress

from ._asgi import Message, Send
from ._frames import COMMENT
from ._heartbeat import Heartbeat
from ._kept import KeptRun

BATCH_BYTES = 64 * 1024
CLOSE_SECONDS = 1


class Reader:
    """The response to a run's POST, or to a GET that rejoins it."""

    def __init__(
        self, run: KeptRun, send: Send, hang_up: asyncio.Future[Message], heartbeat_seconds: float | None
    ) -> None:
        self._run = run
        self._send = send
        self._hang_up = hang_up
        self._heartbeat = Heartbeat(self._send_in_time, heartbeat_seconds)
        self._task: asyncio.Task[None] | None = None
        self._is_open = False
        self._is_rejoin = False
        self._greeting: list[Message] = []
        """What is yet to be sent ahead of the frames."""

    async def send(self, message: Message) -> None:
        await self._heartbeat.send(message)

    def follow(self, position: int, start: Message | None = None) -> None:
        """Takes the run over at once, so that no frame after `position` can be dropped meanwhile."""
        self._is_rejoin = start is not None
        # Some servers, and compression middleware, hold the headers back until there is a body.
        self._greeting = [start, _body(COMMENT)] if start else [_body(COMMENT)]
        task = self._task = asyncio.create_task(self._deliver())
        self._hang_up.add_done_callback(lambda _: task.cancel())
        self._run.attach(task, position)

    async def wait(self) -> None:
        """Until the run is all sent or stopped, the relay hangs up, or a newer reader takes over."""
        if self._task is None:
            return
        await asyncio.wait([self._task])
        self._heartbeat.stop()
        if not self._task.cancelled():
            self._task.result()
        elif not self._hang_up.done():
            with suppress(OSError, asyncio.TimeoutError):
                await asyncio.wait_for(self._leave(), CLOSE_SECONDS)

    def close(self) -> None:
        self._heartbeat.stop()
        if self._task:
            self._task.cancel()

    async def _greet(self) -> None:
        while self._greeting:
            await self.send(self._greeting.pop(0))

    async def _leave(self) -> None:
        # It may have been replaced before its first step, and a server answers 500 if nothing is sent.
        await self._greet()
        # A replaced GET is left unfinished, which makes the server cut it. One that was delayed on its way can
        # replace one that the relay is still reading, and a clean end would say that the run had ended.
        if self._is_open and (self._run.is_stopped or not self._is_rejoin):
            await self.send(_body(b"", more=False))

    async def _deliver(self) -> None:
        run = self._run
        # From ASGI 2.4 on, this is how a server reports a hang-up.
        with suppress(OSError):
            await self._greet()
            while run.reader is self._task:
                if frames := run.frames.peek(BATCH_BYTES):
                    await self.send(_body(b"".join(frames)))
                    if run.reader is self._task:
                        run.advance(run.frames.position + len(frames))
                    # A send that does not block would let a long replay hold up every other request.
                    if run.frames.has_undelivered:
                        await asyncio.sleep(0)
                elif run.has_ended:
                    await self.send(_body(b"", more=False))
                    return
                elif run.has_comment:
                    # The agent's own heartbeat, which may be the only one.
                    run.has_comment = False
                    await self.send(_body(COMMENT))
                else:
                    run.has_news.clear()
                    await run.has_news.wait()

    async def _send_in_time(self, message: Message) -> None:
        """A reader that takes no bytes counts as none, or it could hold its run for ever."""
        if self._is_reading():
            self._run.start_countdown()
        await self._send(message)
        self._is_open = message["type"] == "http.response.start" or bool(message.get("more_body"))
        if self._is_reading():
            self._run.cancel_countdown()

    def _is_reading(self) -> bool:
        return self._task is not None and self._run.reader is self._task


def _body(body: bytes, *, more: bool = True) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": more}
