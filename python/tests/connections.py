"""A stand-in for an ASGI server, for what a real one cannot be made to do on cue."""

import asyncio
import contextvars
import re

from agui_relay import RelayMiddleware
from support import GRANTED, OPTIONS, rejoin, resumable

SSE_START = {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]}


async def settle():
    """Lets every task get as far as it can without a timer."""
    for _ in range(50):
        await asyncio.sleep(0)


def frames_of(body):
    """The lines of each frame that is more than a comment."""
    blocks = re.sub(r"\r\n?", "\n", body.decode()).split("\n\n")[:-1]
    return [block.split("\n") for block in blocks if block != ":"]


class Connection:
    """One request. From ASGI 2.4 on, `send` fails after a hang-up."""

    @classmethod
    async def open(cls, app, method, url, headers, content=b"", spec="2.3", takes=True):
        self = cls()
        self.status, self.headers, self.body, self.is_complete = None, {}, b"", False
        self.takes_bytes, self._gone = asyncio.Event(), asyncio.Event()
        if takes:
            self.takes_bytes.set()
        self._spec, self._unread = spec, [{"type": "http.request", "body": content}]
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        scope = {"type": "http", "asgi": {"spec_version": spec}, "method": method, "path": url, "headers": raw}
        self.task = asyncio.create_task(app(scope, self._receive, self._send))
        await settle()
        return self

    @property
    def frames(self):
        return frames_of(self.body)

    @property
    def ids(self):
        return [int(lines[0].removeprefix("id: ")) for lines in self.frames]

    async def hang_up(self):
        self._gone.set()
        self.takes_bytes.set()
        await settle()

    async def _receive(self):
        if self._unread:
            return self._unread.pop()
        await self._gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        assert not self.is_complete
        if message["type"] == "http.response.body":
            await self.takes_bytes.wait()
        if self._gone.is_set():
            if self._spec == "2.4":
                raise BrokenPipeError
        elif message["type"] == "http.response.start":
            self.status, self.headers = message["status"], dict(message["headers"])
        else:
            self.body += message["body"]
            if not message.get("more_body"):
                self.is_complete = True
                self._gone.set()


class ScriptedRun:
    """An app's side of one POST, which writes what the test tells it to."""

    def __init__(self, start):
        self._start, self._script = start, asyncio.Queue()
        self.written, self.saw_hang_up, self.failure = 0, False, None

    async def write(self, *chunks):
        """`None` ends the answer, a dict is sent as it is, and an exception is raised."""
        for chunk in chunks:
            self._script.put_nowait(chunk.encode() if isinstance(chunk, str) else chunk)
        for _ in range(1 + len(chunks) // 5):
            await settle()

    async def serve(self, receive, send):
        async def listen():
            await receive()
            self.saw_hang_up = (await receive())["type"] == "http.disconnect"

        self.context = contextvars.copy_context()
        listener = asyncio.create_task(listen())
        try:
            if self._start:
                await send(self._start)
            while (chunk := await self._script.get()) is not None:
                if isinstance(chunk, Exception):
                    raise chunk
                body = {"type": "http.response.body", "body": chunk, "more_body": True}
                await send(chunk if isinstance(chunk, dict) else body)
                self.written += 1
            await send({"type": "http.response.body", "body": b""})
        except BaseException as error:
            self.failure = error
            raise
        finally:
            listener.cancel()


class Agent:
    """The kit around scripted runs. A run is named by its thread, and its id is always run-1."""

    def __init__(self, **options):
        self.kit = RelayMiddleware(self._app, **OPTIONS, **options)
        self._runs = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.shut_down()
        await asyncio.gather(
            *(run.post.task for run in self._runs if run.post.task.done()), return_exceptions=True
        )

    async def shut_down(self):
        async def receive():
            return {"type": "lifespan.shutdown"}

        await self.kit({"type": "lifespan"}, receive, None)

    async def start(self, thread="thread-1", start=SSE_START, sign=resumable, sub="user-1", **connection):
        run = ScriptedRun(start)
        self._runs.append(run)
        request = sign(granted=GRANTED, claims={"thread": thread, "sub": sub})
        run.post = await Connection.open(self.kit, "POST", "/", **request, **connection)
        return run

    async def rejoin(self, after=None, thread="thread-1", method="GET", **connection):
        last_id = None if after is None else str(after)
        request = rejoin(method=method, lastEventId=last_id, claims={"thread": thread})
        return await Connection.open(self.kit, **request, **connection)

    async def _app(self, scope, receive, send):
        await (self._runs[-1].serve(receive, send) if scope["type"] == "http" else receive())
