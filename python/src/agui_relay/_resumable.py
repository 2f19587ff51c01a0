"""A resumable run's life: its POST, the GETs that rejoin it, and the DELETE that stops it."""

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine
from typing import Any

from ._asgi import Message, Receive, Scope, Send, header, is_plain_event_stream
from ._assertion import RunName
from ._kept import KeptRun, KeptRuns, Limits
from ._reader import Reader
from ._refusal import Refusal
from ._runs import Run

log = logging.getLogger("agui_relay")

SHUTDOWN_SECONDS = 5
UNWIND_SECONDS = 2
_RESUMABLE = (b"relay-resumable", b"true")

Serve = Callable[[Receive, Send], Coroutine[Any, Any, None]]


class ResumableRuns:
    def __init__(self, limits: Limits, heartbeat_seconds: float | None) -> None:
        self._kept = KeptRuns(limits)
        self._heartbeat_seconds = heartbeat_seconds
        # The event loop holds tasks only weakly.
        self._apps: dict[asyncio.Task[None], KeptRun] = {}

    async def stop_earlier(self, name: RunName) -> None:
        """Stops the thread's last run, and lets it clean up: some frameworks refuse a thread that is busy."""
        self._kept.stop_earlier(name)
        unwinding = [
            app
            for app, kept in self._apps.items()
            if kept.was_cut_short and (kept.name.user, kept.name.thread_id) == (name.user, name.thread_id)
        ]
        if unwinding:
            await asyncio.wait(unwinding, timeout=UNWIND_SECONDS)

    async def start(self, run: Run, serve: Serve, scope: Scope, receive: Receive, send: Send) -> bool:
        """Serves a POST so that it can outlive its connection. Without room, it only returns `False`."""
        kept = self._kept.open(run.name)
        if kept is None:
            return False
        hang_up = asyncio.ensure_future(receive())  # After the body, only http.disconnect is left to come.
        reader = Reader(kept, send, hang_up, self._heartbeat_seconds)
        connection = _AppConnection(self._kept, kept, run, reader, hang_up, scope)
        # In a task of its own, since some servers and middleware cancel the request's on a hang-up.
        app = asyncio.create_task(serve(connection.receive, connection.send))
        self._apps[app] = kept
        app.add_done_callback(self._apps.pop)
        app.add_done_callback(lambda _: connection.close())
        try:
            await connection.settled.wait()
            await reader.wait()
            # Even with nobody reading, so that outer middleware keeps open whatever it lent the app.
            await asyncio.wait([app])
        except BaseException:
            app.add_done_callback(_log_failure)
            connection.cancel_when_stopped(app)
            if not kept.is_rejoinable:
                kept.stop()
                await asyncio.wait([app])
            raise
        finally:
            reader.close()
            hang_up.cancel()
        app.result()
        return True

    async def rejoin(self, name: RunName, scope: Scope, receive: Receive, send: Send) -> None:
        kept = self._find(name)
        last_id = header(scope, b"last-event-id")
        if last_id is not None and not re.fullmatch(r"[0-9]{1,100}", last_id):
            raise Refusal("Last-Event-ID must be a whole number.", "invalid_last_event_id")
        position = int(last_id or 0)
        if not kept.frames.can_seek(position):
            why = "has no such frame" if position > kept.frames.last_id else "dropped them to save memory"
            raise Refusal(f"The frames after {position} cannot be sent: the run {why}.", "frames_gone")
        hang_up = asyncio.create_task(_disconnect(receive))
        reader = Reader(kept, send, hang_up, self._heartbeat_seconds)
        headers = [
            (b"content-type", b"text/event-stream"),
            (b"cache-control", b"no-store, no-transform"),
            (b"x-accel-buffering", b"no"),
            _RESUMABLE,
        ]
        try:
            reader.follow(position, {"type": "http.response.start", "status": 200, "headers": headers})
            await reader.wait()
        finally:
            reader.close()
            hang_up.cancel()

    async def stop(self, name: RunName, send: Send) -> None:
        self._find(name).stop()
        await send({"type": "http.response.start", "status": 204, "headers": []})
        await send({"type": "http.response.body", "body": b""})

    async def shut_down(self) -> None:
        """A server cancels the requests that it will not wait for, which leaves their apps running."""
        self._kept.stop_all()
        for app in self._apps:
            asyncio.get_running_loop().call_soon(app.cancel)
        if self._apps:
            await asyncio.wait(self._apps, timeout=SHUTDOWN_SECONDS)

    def _find(self, name: RunName) -> KeptRun:
        if kept := self._kept.find(name):
            return kept
        raise Refusal("This process has no such run for this user and thread.", "run_not_found")


class _AppConnection:
    """What the app takes for its connection. It is the real one until the answer proves to be resumable."""

    def __init__(
        self,
        runs: KeptRuns,
        kept: KeptRun,
        run: Run,
        reader: Reader,
        relay_hang_up: asyncio.Future[Message],
        scope: Scope,
    ) -> None:
        self.settled = asyncio.Event()
        """Set once the reader is following the run, or never will."""
        self._runs = runs
        self._kept = kept
        self._reader = reader
        self._relay_hang_up = relay_hang_up
        self._run = run
        self._app_hang_up = asyncio.Event()
        self._app_to_cancel: asyncio.Task[None] | None = None
        self._is_passing_through = False
        version = scope.get("asgi", {}).get("spec_version", "2.0")
        self._send_fails_after_hang_up = tuple(map(int, version.split("."))) >= (2, 4)
        kept.on_end = self._hang_up
        relay_hang_up.add_done_callback(lambda _: None if kept.is_rejoinable else kept.stop())

    async def receive(self) -> Message:
        await self._app_hang_up.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        if self._is_passing_through:
            await self._reader.send(message)
        elif self._kept.has_ended:
            # Like a server's, this must not wait. Starlette's cancellation would land here and not in the
            # app's generator, whose cleanup would then be left to the garbage collector.
            if self._send_fails_after_hang_up:
                raise ConnectionResetError("The run has been stopped.")
        elif self._kept.is_rejoinable:
            await self._write(message)
        elif message["type"] == "http.response.start":
            await self._start({**message, "headers": list(message.get("headers", ()))})
        else:
            await self._reader.send(message)

    def cancel_when_stopped(self, app: asyncio.Task[None]) -> None:
        """Where a hang-up cancels the request's task, that may be the only sign that the app acts on."""
        self._app_to_cancel = app
        if self._kept.was_cut_short:
            app.cancel()

    def close(self) -> None:
        """The app has returned or raised. If its answer is unfinished, a server would cut the connection."""
        if self._kept.is_rejoinable:
            self._kept.end(is_broken=True)
        else:
            self._kept.stop()
        self.settled.set()

    def _hang_up(self) -> None:
        self._run.end()
        self._app_hang_up.set()
        if self._app_to_cancel and self._kept.was_cut_short:
            # Soon, so that an app that was waiting for room has left `send`.
            asyncio.get_running_loop().call_soon(self._app_to_cancel.cancel)

    async def _start(self, start: Message) -> None:
        has_body = 200 <= start["status"] < 300 and start["status"] not in (204, 205)
        if not (has_body and is_plain_event_stream(start)) or start.get("trailers"):
            self._is_passing_through = True
            self._runs.forget(self._kept)
            await self._reader.send(start)
            return
        # The ids make the body longer than the app declared.
        replaced = (b"content-length", _RESUMABLE[0])
        headers = [(name, value) for name, value in start["headers"] if name.lower() not in replaced]
        await self._reader.send({**start, "headers": [*headers, _RESUMABLE]})
        if not (self._kept.has_ended or self._relay_hang_up.done()):
            self._reader.follow(0)
            self.settled.set()

    async def _write(self, message: Message) -> None:
        if message["type"] != "http.response.body":
            raise RuntimeError(f"A resumable answer takes only http.response.body, not {message['type']}.")
        self._kept.write(message.get("body", b""))
        if message.get("more_body"):
            # Lets the reader send this now, in case the app goes on to block the event loop.
            await asyncio.sleep(0)
            await self._runs.wait_for_room(self._kept)
        else:
            self._kept.end()


async def _disconnect(receive: Receive) -> Message:
    while (message := await receive())["type"] != "http.disconnect":
        pass
    return message


def _log_failure(app: asyncio.Task[None]) -> None:
    """The request is gone, and with it the server's own report."""
    if not app.cancelled() and (error := app.exception()):
        log.error("A run failed after its request had ended.", exc_info=error)
