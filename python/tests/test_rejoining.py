"""Resumable runs under FastAPI and a real uvicorn."""

import asyncio
import contextvars
import queue
import threading
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import StreamingResponse

from agui_relay import NoRunError, RelayMiddleware, caller, take_approval
from connections import frames_of
from support import GRANTED, OPTIONS, PAY, refusal_of, rejoin, resumable, serving

REQUEST_ID = contextvars.ContextVar("request_id")
WHOLE = [["id: 1", "data: 1"], ["id: 2", "data: user-1 True outer"]]


class Bank:
    """Sends one frame, waits to be let on, then pays."""

    def __init__(self, inner=None, outer=None, **options):
        self.go, self.log = threading.Event(), queue.Queue()

        @asynccontextmanager
        async def lifespan(_):
            yield
            self.log.put("shut down")

        self.app = FastAPI(lifespan=lifespan)
        self.app.post("/")(lambda: StreamingResponse(self.events(), media_type="text/event-stream"))
        if inner:
            inner(self.app)
        self.app.add_middleware(RelayMiddleware, **OPTIONS, **options)
        if outer:
            outer(self.app)

    async def __call__(self, scope, receive, send):
        REQUEST_ID.set("outer")
        await self.app(scope, receive, send)

    async def events(self):
        self.context = contextvars.copy_context()
        try:
            yield "data: 1\r\n\r\n"
            while not self.go.is_set():  # noqa: ASYNC110 (it is set from another thread)
                await asyncio.sleep(0.005)
            yield f"data: {caller().subject} {take_approval(*PAY)} {REQUEST_ID.get()}\r\n\r\n"
            self.log.put("finished")
        except asyncio.CancelledError:
            self.log.put("cancelled")
            raise

    def outcome(self):
        return self.log.get(timeout=30)


def start_and_hang_up(client):
    with client.stream("POST", "/", **resumable(granted=GRANTED)) as response:
        assert "data: 1" in response.iter_lines()
        return response.headers


def http_middleware(app):
    app.middleware("http")(lambda request, call_next: call_next(request))


def gzip(app):
    app.add_middleware(GZipMiddleware, exclude_content_types=())


STACKS = pytest.mark.parametrize(
    "stack",
    [{}, {"inner": http_middleware}, {"outer": http_middleware}, {"outer": gzip}],
    ids=["plain", "middleware inside", "middleware outside", "gzip outside"],
)


@STACKS
def test_a_run_outlives_two_hang_ups_with_its_context_and_is_replayed(stack, caplog):
    bank = Bank(**stack)
    with serving(bank) as client:
        assert start_and_hang_up(client)["Relay-Resumable"] == "true"
        with client.stream(**rejoin()) as response:
            assert "id: 1" in response.iter_lines()
        with client.stream(**rejoin(lastEventId="1")) as response:
            assert response.headers["Relay-Resumable"] == "true"
            bank.go.set()
            assert frames_of(response.read()) == WHOLE[1:]
        assert (bank.outcome(), frames_of(client.request(**rejoin()).content)) == ("finished", WHOLE)
    assert caplog.text == ""


@STACKS
@pytest.mark.parametrize("is_connected", [False, True])
def test_delete_cancels_the_generator_and_revokes_approvals(stack, is_connected, caplog):
    bank = Bank(**stack)
    with serving(bank) as client, client.stream("POST", "/", **resumable(granted=GRANTED)) as response:
        lines = response.iter_lines()
        assert "data: 1" in lines
        if not is_connected:
            response.close()
        assert client.request(**rejoin(method="DELETE")).status_code == 204
        with pytest.raises(NoRunError):
            bank.context.run(take_approval, *PAY)
        assert bank.outcome() == "cancelled"
    assert caplog.text == ""


def test_another_user_can_neither_read_nor_stop_it():
    bank = Bank()
    with serving(bank) as client:
        start_and_hang_up(client)
        for method in ("GET", "DELETE"):
            response = client.request(**rejoin(method=method, claims={"sub": "user-2"}))
            assert refusal_of(response) == (404, "run_not_found")
        bank.go.set()
        assert frames_of(client.request(**rejoin()).content) == WHOLE


def test_the_timeout_cancels_the_generator():
    bank = Bank(rejoin_seconds=0.05)
    with serving(bank) as client:
        start_and_hang_up(client)
        assert (bank.outcome(), client.request(**rejoin()).status_code) == ("cancelled", 404)


def test_an_answer_that_is_compressed_inside_stops_at_a_hang_up():
    bank = Bank(inner=gzip)
    with serving(bank) as client:
        assert "Relay-Resumable" not in start_and_hang_up(client)
        assert bank.outcome() == "cancelled"


def test_shutdown_stops_a_run_before_the_app_shuts_down():
    bank = Bank()
    with serving(bank, timeout_graceful_shutdown=0.05) as client:
        start_and_hang_up(client)
    assert [bank.outcome(), bank.outcome()] == ["cancelled", "shut down"]


class Firehose:
    """Writes without a pause, and cleans up only if the cancellation lands in its generator."""

    def __init__(self, frame_bytes, **options):
        self.written, self.cancelled = 0, threading.Event()
        self.app = FastAPI()
        self.app.add_middleware(RelayMiddleware, **OPTIONS, **options)
        self.app.post("/")(lambda: StreamingResponse(self.events(frame_bytes), media_type="text/event-stream"))

    async def events(self, frame_bytes):
        try:
            while True:
                yield f"data: {'x' * frame_bytes}\n\n"
                self.written += frame_bytes
                await asyncio.sleep(0)
        except asyncio.CancelledError:
            self.cancelled.set()
            raise


def test_a_reader_that_takes_nothing_holds_the_generator_back_until_it_is_stopped():
    hose = Firehose(100_000, rejoin_seconds=0.2)
    with serving(hose.app) as client, client.stream("POST", "/", **resumable()):
        assert hose.cancelled.wait(30)
        assert hose.written < 30_000_000
        assert client.request(**rejoin()).status_code == 404


@pytest.mark.parametrize("max_run_bytes", [1, 2**26])
def test_delete_reaches_a_generator_that_is_busy_or_waiting_for_room(max_run_bytes):
    hose = Firehose(1, max_run_bytes=max_run_bytes)
    with serving(hose.app) as client:
        for _ in range(10):
            hose.cancelled.clear()
            with client.stream("POST", "/", **resumable()):
                pass
            assert client.request(**rejoin(method="DELETE")).status_code == 204
            assert hose.cancelled.wait(30)
