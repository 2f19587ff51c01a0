"""Cuts an event stream into numbered frames, and holds them for replay. No I/O."""

import codecs
import json
import re
from collections import deque

FRAME_ENDS = (b"\n\n", b"\n\r\n", b"\r\r", b"\r\r\n")
COMMENT = b":\n\n"
# The last frame of a run whose app broke. Unlike a broken connection, it can be replayed.
BROKEN = b"event: relay-broken\ndata: {}\n\n"
# What Python spends on each frame besides its bytes. Without it, tiny frames could take many times the limit.
FRAME_OVERHEAD_BYTES = 48

# Any two line ends in a row contain one of these.
_BLANK_LINE = re.compile(rb"\n\n|\n\r\n?|\r\r\n?")


class FrameSplitter:
    """Takes a stream in chunks that are cut anywhere, with any of SSE's three line ends."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._is_at_start = True

    @property
    def unfinished_bytes(self) -> int:
        return len(self._unfinished)

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(len(self._unfinished) - 1, 0)
        self._unfinished += chunk
        frames, start = [], 0
        for blank_line in _BLANK_LINE.finditer(self._unfinished, searched):
            frames.append(self._cut(start, blank_line.end()))
            start = blank_line.end()
        del self._unfinished[:start]
        return frames

    def end(self) -> list[bytes]:
        """A last frame without its blank line counts only if it is whole, which is to say JSON."""
        frame = self._cut(0, len(self._unfinished))
        self._unfinished.clear()
        try:
            json.loads(b"\n".join(line[5:] for line in frame.splitlines() if _is_field(line, b"data")))
        except (ValueError, RecursionError):
            return []
        return [frame]

    def _cut(self, start: int, end: int) -> bytes:
        frame = bytes(self._unfinished[start:end])
        if self._is_at_start:
            self._is_at_start = False
            frame = frame.removeprefix(codecs.BOM_UTF8)
        # Spare blank lines, and the LF of a CRLF whose CR ended the last chunk.
        return frame.lstrip(b"\r\n")


def numbered(frame: bytes, number: int) -> bytes | None:
    """The frame with this id in place of its own ids and comments, or `None` if it has no data."""
    lines = frame.splitlines(keepends=True)
    if not any(_is_field(line, b"data") for line in lines):
        return None
    kept = [line for line in lines if not (line.startswith(b":") or _is_field(line, b"id"))]
    frame = b"".join([b"id: %d\n" % number, *kept])
    while not frame.endswith(FRAME_ENDS):
        frame += b"\n"
    return frame


def _is_field(line: bytes, name: bytes) -> bool:
    return line.startswith(name) and line[len(name) : len(name) + 1] in (b":", b"\r", b"\n", b"")


class FrameLog:
    """One run's frames, on either side of its reader's position. Only those behind it can be dropped."""

    def __init__(self) -> None:
        self._delivered: deque[bytes] = deque()
        self._undelivered: deque[bytes] = deque()
        self.last_id = 0
        self.size = 0

    @property
    def has_delivered(self) -> bool:
        return bool(self._delivered)

    @property
    def has_undelivered(self) -> bool:
        return bool(self._undelivered)

    @property
    def position(self) -> int:
        """The id of the last frame that was delivered."""
        return self.last_id - len(self._undelivered)

    def append(self, frame: bytes) -> None:
        self._undelivered.append(frame)
        self.last_id += 1
        self.size += len(frame) + FRAME_OVERHEAD_BYTES

    def can_seek(self, position: int) -> bool:
        return self.position - len(self._delivered) <= position <= self.last_id

    def seek(self, position: int) -> None:
        while self.position > position:
            self._undelivered.appendleft(self._delivered.pop())
        while self.position < position:
            self._delivered.append(self._undelivered.popleft())

    def peek(self, enough_bytes: int) -> list[bytes]:
        """The next frames, up to the one that makes `enough_bytes`."""
        frames = []
        for frame in self._undelivered:
            frames.append(frame)
            enough_bytes -= len(frame)
            if enough_bytes <= 0:
                break
        return frames

    def drop_delivered(self, enough_bytes: int) -> None:
        target = self.size - enough_bytes
        while self._delivered and self.size > target:
            self.size -= len(self._delivered.popleft()) + FRAME_OVERHEAD_BYTES
