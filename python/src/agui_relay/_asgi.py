"""ASGI's types, spelt as Starlette spells them so that either side accepts the other's."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


def header(message: Message, name: bytes) -> str | None:
    """A header of a request's scope or of a response's start, by its lower-case name."""
    values = [value.decode("latin-1") for key, value in message.get("headers", ()) if key.lower() == name]
    return ", ".join(values) if values else None


def is_plain_event_stream(start: Message) -> bool:
    """Whether a response's start announces server-sent events, uncompressed."""
    is_event_stream = (header(start, b"content-type") or "").lower().startswith("text/event-stream")
    return is_event_stream and header(start, b"content-encoding") in (None, "identity")


def unbuffered(start: Message) -> Message:
    """A response's start. An event stream gains the headers that tell proxies not to compress or buffer it."""
    start = {**start, "headers": list(start.get("headers", ()))}  # ASGI allows any iterable here.
    if is_plain_event_stream(start):
        if "no-transform" not in (header(start, b"cache-control") or "").lower():
            start["headers"].append((b"cache-control", b"no-transform"))
        if header(start, b"x-accel-buffering") is None:
            start["headers"].append((b"x-accel-buffering", b"no"))
    return start
