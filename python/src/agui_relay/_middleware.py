"""A request's way through the kit: admit it or refuse it, then serve it as a run."""

import asyncio
import functools
import json
import logging
import multiprocessing
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._asgi import App, Message, Receive, Scope, Send, header
from ._assertion import EXPIRED, AssertionReader, RunAssertion, digest
from ._heartbeat import Heartbeat
from ._kept import Limits
from ._refusal import Refusal
from ._replay import MemoryStore, ReplayStore, refuse_replay
from ._resumable import ResumableRuns
from ._runs import Run, running

log = logging.getLogger("agui_relay")

# Set by hosts that run each request wherever they like, and freeze or end it once its caller has gone.
_SERVERLESS_VARIABLES = ("AWS_LAMBDA_FUNCTION_NAME", "VERCEL", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME")
_OFF_BY_DEFAULT = (
    "Runs cannot be rejoined, since this is a serverless function or may be one of several workers. "
    "Set resumable to True if it is the only one, as under uvicorn --reload, or to False to silence this."
)


class RelayMiddleware:
    """Lets only the relay call an ASGI app, and gives its tools `take_approval` and `caller`.

    Use `app.add_middleware(RelayMiddleware, keys=..., audience=...)`, or `RelayMiddleware(app, ...)`.

    Args:
        keys: The URL of the relay's `/.well-known/jwks.json`, or that document, parsed or as text.
        audience: `agui-relay:agent:<key>`, unless the agent's `audience` is configured.
        issuer: The relay's `issuer`.
        public_paths: Exact paths that anyone may request, such as `["/health"]`.
        replay_store: Where used assertions are recorded. The default holds within one process.
        max_body_bytes: A larger request gets 413.
        heartbeat_seconds: How long an event stream may be silent before it gets a comment. `None` sends none.
        resumable: Whether a run goes on when the relay hangs up, so that the relay can rejoin it. The
            relay's GET and DELETE must then reach this same process, or a cancel takes `rejoin_seconds` to
            stop a run. The default is `True`, but `False` in a serverless function or in a server's worker
            process, as with `uvicorn --workers` or gunicorn.
        rejoin_seconds: How long a run may have no reader before it is stopped, and an ended one is kept.
        max_run_bytes: How much of one run's answer is kept. Past it, the oldest frames that were delivered
            are dropped. A run with no reader waits for one instead.
        max_total_bytes: The same for all runs together. Ended runs are forgotten first.
        max_runs: How many runs are kept. If all of them are in progress, the next is not resumable.
    """

    def __init__(
        self,
        app: App,
        *,
        keys: str | Mapping[str, Any],
        audience: str,
        issuer: str = "agui-relay",
        public_paths: Iterable[str] = (),
        replay_store: ReplayStore | None = None,
        max_body_bytes: int = 64 * 1024 * 1024,
        heartbeat_seconds: float | None = 15,
        resumable: bool | None = None,
        rejoin_seconds: float = 120,
        max_run_bytes: int = 64 * 1024 * 1024,
        max_total_bytes: int = 256 * 1024 * 1024,
        max_runs: int = 10_000,
    ) -> None:
        self.app = app
        self._mistake: str | None = None
        try:
            if not (max_body_bytes > 0 and (heartbeat_seconds is None or 0 < heartbeat_seconds <= 3600)):
                raise ValueError(
                    "max_body_bytes and heartbeat_seconds must be above 0, and heartbeat_seconds at most 3600."
                )
            if not (resumable is None or isinstance(resumable, bool)):
                raise ValueError("resumable must be True or False.")
            limits = Limits(rejoin_seconds, max_run_bytes, max_total_bytes, max_runs)
            self._runs = ResumableRuns(limits, heartbeat_seconds)
            self._reader = AssertionReader(keys, audience, issuer)
            # Iterating over a lone "/health" would make "/" public.
            self._public_paths = {public_paths} if isinstance(public_paths, str) else set(public_paths)
        except (TypeError, ValueError) as error:
            # `add_middleware` builds this in the lifespan call, where uvicorn takes an exception to mean
            # that the app has no lifespan, and starts anyway.
            if not _is_in_event_loop():
                raise
            self._mistake = f"RelayMiddleware: {error}"
            log.error("%s", self._mistake)
        self._replay_store = MemoryStore().add if replay_store is None else replay_store
        self._max_body_bytes = max_body_bytes
        self._heartbeat_seconds = heartbeat_seconds
        self._resumable = not _may_lose_runs() if resumable is None else resumable
        self._must_say_why = resumable is None and not self._resumable

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._mistake:
            if scope["type"] == "lifespan":
                await receive()
                await send({"type": "lifespan.startup.failed", "message": self._mistake})
            raise ValueError(self._mistake)
        if scope["type"] == "lifespan":
            await self.app(scope, functools.partial(self._receive_lifespan, receive), send)
        elif scope["type"] != "http":
            log.warning("Refused a WebSocket: the relay calls agents over HTTP.")
            await send({"type": "websocket.close", "code": 1008})
        elif self._is_public(scope):
            await self.app(scope, receive, send)
        else:
            is_rejoin = scope["method"] in ("GET", "DELETE") and header(scope, b"relay-run") is not None
            try:
                await (self._rejoin if is_rejoin else self._start)(scope, receive, send)
            except Refusal as refusal:
                await _refuse(refusal, send)

    async def _receive_lifespan(self, receive: Receive) -> Message:
        message = await receive()
        if message["type"] == "lifespan.shutdown":
            await self._runs.shut_down()
        return message

    def _is_public(self, scope: Scope) -> bool:
        return scope["path"].removeprefix(scope.get("root_path", "")) in self._public_paths

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        assertion, body = await self._admit(scope, receive)
        run = Run(assertion)
        serve = functools.partial(self._serve, run, body, scope)
        await self._runs.stop_earlier(run.name)
        # A relay that does not send this header cancels by hanging up.
        can_rejoin = scope["method"] == "POST" and header(scope, b"relay-thread") is not None
        if can_rejoin and self._must_say_why:
            self._must_say_why = False
            log.warning(_OFF_BY_DEFAULT)
        if not (self._resumable and can_rejoin and await self._runs.start(run, serve, scope, receive, send)):
            heartbeat = Heartbeat(send, self._heartbeat_seconds)
            try:
                await serve(receive, heartbeat.send)
            finally:
                heartbeat.stop()

    async def _rejoin(self, scope: Scope, receive: Receive, send: Send) -> None:
        assertion = await self._reader.read_rejoin(header(scope, b"relay-assertion"))
        if assertion.run.run_id != header(scope, b"relay-run"):
            raise Refusal("The assertion was made for another run.")
        if assertion.method != scope["method"]:
            raise Refusal("The assertion was made for another method.")
        await refuse_replay(self._replay_store, assertion)
        if assertion.method == "GET":
            await self._runs.rejoin(assertion.run, scope, receive, send)
        else:
            await self._runs.stop(assertion.run, send)

    async def _admit(self, scope: Scope, receive: Receive) -> tuple[RunAssertion, bytes]:
        assertion = await self._reader.read_run(header(scope, b"relay-assertion"))
        try:
            body = await asyncio.wait_for(self._read_body(receive), assertion.seconds_left())
        except asyncio.TimeoutError:
            raise Refusal(EXPIRED) from None
        if digest(body) != assertion.body_sha256:
            raise Refusal("The assertion was made for another body.")
        await refuse_replay(self._replay_store, assertion)
        return assertion, body

    async def _read_body(self, receive: Receive) -> bytes:
        body = bytearray()
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise Refusal("The request was cut off.")
            body += message.get("body", b"")
            if len(body) > self._max_body_bytes:
                raise Refusal(f"The body exceeds max_body_bytes ({self._max_body_bytes}).", "body_too_large")
            if not message.get("more_body"):
                return bytes(body)

    async def _serve(self, run: Run, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        """The run ends with its response, or when `receive` reports a hang-up, even if the app works on."""
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def await_hang_up() -> Message:
            message = await receive()  # After the body, ASGI has only http.disconnect left to send.
            run.end()
            return message

        async def app_receive() -> Message:
            return unread.pop() if unread else await asyncio.shield(hang_up)

        async def app_send(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                run.end()
            await send(message)

        hang_up = asyncio.create_task(await_hang_up())
        try:
            with running(run):
                await self.app(scope, app_receive, app_send)
        finally:
            hang_up.cancel()


def _may_lose_runs() -> bool:
    """Whether the relay's next request may well reach some other process."""
    # uvicorn, Hypercorn and Granian start their workers with multiprocessing, and gunicorn forks its own.
    is_worker = multiprocessing.parent_process() is not None or "gunicorn" in os.getenv("SERVER_SOFTWARE", "")
    return is_worker or any(map(os.getenv, _SERVERLESS_VARIABLES))


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def _refuse(refusal: Refusal, send: Send) -> None:
    # The relay tells its client only the status, so this log is where a developer finds the reason.
    cause = f" {refusal.__cause__!r}" if refusal.__cause__ else ""
    log.warning("Refused a request with %d: %s%s", refusal.status, refusal, cause)
    body = json.dumps({"error": {"code": refusal.code, "message": str(refusal)}}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if refusal.status == 401:
        headers.append((b"www-authenticate", b"Relay-Assertion"))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
