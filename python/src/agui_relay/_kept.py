"""The runs that the relay can rejoin: how long each is kept, and in how much memory."""

import asyncio
import contextvars
import logging
from collections.abc import Callable
from dataclasses import dataclass

from ._assertion import RunName, User
from ._frames import BROKEN, FrameLog, FrameSplitter, numbered

log = logging.getLogger("agui_relay")

# A frame is held whole before it is sent, so one may be this large even if max_run_bytes is less.
FRAME_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class Limits:
    rejoin_seconds: float
    max_run_bytes: int
    max_total_bytes: int
    max_runs: int

    def __post_init__(self) -> None:
        if not 0 < self.rejoin_seconds <= 3600:
            raise ValueError("rejoin_seconds must be above 0 and at most 3600.")
        if not (self.max_run_bytes > 0 and self.max_total_bytes > 0 and self.max_runs > 0):
            raise ValueError("max_run_bytes, max_total_bytes and max_runs must be above 0.")


class KeptRun:
    """One run's answer, between the app that writes it and at most one reader."""

    def __init__(self, name: RunName, runs: "KeptRuns") -> None:
        self.name = name
        self.frames = FrameLog()
        self.is_rejoinable = False
        """Whether the relay has been told so."""
        self.has_ended = False
        self.is_stopped = False
        self.was_cut_short = False
        """Whether it was stopped before the app had finished its answer."""
        self.reader: asyncio.Task[None] | None = None
        self.has_news = asyncio.Event()
        """Set for the reader when the app has written anything, even a comment, or has ended."""
        self.has_comment = False
        self.may_have_room = asyncio.Event()
        self.on_end: Callable[[], None] | None = None
        """Called once and let go, since it holds on to the request."""
        self._runs = runs
        self._splitter = FrameSplitter()
        self._countdown: asyncio.TimerHandle | None = None

    @property
    def size(self) -> int:
        return self.frames.size + self._splitter.unfinished_bytes

    def write(self, chunk: bytes) -> None:
        self._append(self._splitter.feed(chunk))
        self.has_comment |= chunk.startswith(b":")
        max_bytes = max(FRAME_BYTES, self._runs.limits.max_run_bytes)
        if self._splitter.unfinished_bytes > max_bytes:
            log.error("Stopped run %r: a frame exceeds %d bytes.", self.name.run_id, max_bytes)
            self._splitter = FrameSplitter()
            self.was_cut_short = True
            self.end(is_broken=True)
        self._runs.make_room(self)

    def end(self, *, is_broken: bool = False) -> None:
        """The app has finished or broken, so what it wrote is all there is."""
        if self.has_ended:
            return
        self._append(self._splitter.end() + ([BROKEN] if is_broken else []))
        self._release_app()
        if self.reader is None:
            self.start_countdown()
        self._runs.make_room(self)

    def stop(self) -> None:
        """Hangs up on the app and on the reader, and forgets the run."""
        self.is_stopped = True
        self.was_cut_short |= not self.has_ended
        self._release_app()
        self.cancel_countdown()
        if self.reader:
            self.reader.cancel()
        self.reader = None
        self.frames, self._splitter = FrameLog(), FrameSplitter()
        self._runs.forget(self)

    def attach(self, reader: asyncio.Task[None], position: int) -> None:
        """The newer reader wins, since the older one's connection may be half-open."""
        if self.reader:
            self.reader.cancel()
        self.reader = reader
        self.is_rejoinable = True
        self.cancel_countdown()
        self.advance(position)
        reader.add_done_callback(self._detach, context=contextvars.Context())

    def advance(self, position: int) -> None:
        self.frames.seek(position)
        self._runs.make_room(self)
        self.may_have_room.set()

    def start_countdown(self) -> None:
        self.cancel_countdown()
        # In an empty context, or the timer would keep the request's variables alive.
        self._countdown = asyncio.get_running_loop().call_later(
            self._runs.limits.rejoin_seconds, self._expire, context=contextvars.Context()
        )

    def cancel_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
        self._countdown = None

    def _append(self, frames: list[bytes]) -> None:
        for frame in frames:
            if kept := numbered(frame, self.frames.last_id + 1):
                self.frames.append(kept)
            elif frame:
                self.has_comment = True
        self.has_news.set()

    def _release_app(self) -> None:
        self.has_ended = True
        self.may_have_room.set()
        on_end, self.on_end = self.on_end, None
        if on_end:
            on_end()

    def _detach(self, reader: asyncio.Task[None]) -> None:
        if self.reader is reader:
            self.reader = None
            self.start_countdown()
            self._runs.make_room(self)
            self.may_have_room.set()

    def _expire(self) -> None:
        if not self.has_ended:
            log.warning(
                "Stopped run %r, which nobody read for %g seconds. "
                "Do the relay's GET and DELETE reach this process?",
                self.name.run_id,
                self._runs.limits.rejoin_seconds,
            )
        self.stop()


class KeptRuns:
    """At most one run for each user's thread, all within the limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._by_thread: dict[tuple[User, str], KeptRun] = {}
        self._sizes: dict[KeptRun, int] = {}
        self._total = 0
        # Dicts as ordered sets: the ended runs that nobody is reading, and the runs with frames to spare.
        self._evictable: dict[KeptRun, None] = {}
        self._droppable: dict[KeptRun, None] = {}
        self._waiting: set[KeptRun] = set()

    def open(self, name: RunName) -> KeptRun | None:
        """Gives `None` if every place is taken by a run that is going on or being read."""
        self.stop_earlier(name)
        if len(self._sizes) >= self.limits.max_runs:
            if not self._evictable:
                log.warning("Run %r is not resumable: max_runs are in progress.", name.run_id)
                return None
            self._evict()
        run = self._by_thread[name.user, name.thread_id] = KeptRun(name, self)
        self._sizes[run] = 0
        return run

    def find(self, name: RunName) -> KeptRun | None:
        run = self._by_thread.get((name.user, name.thread_id))
        return run if run and run.name == name and run.is_rejoinable else None

    def stop_earlier(self, name: RunName) -> None:
        """The relay runs one at a time on a thread, so it has given up on any that is still here."""
        if earlier := self._by_thread.get((name.user, name.thread_id)):
            earlier.stop()

    def stop_all(self) -> None:
        for run in list(self._sizes):
            run.stop()

    def forget(self, run: KeptRun) -> None:
        if run in self._sizes:
            self._total -= self._sizes.pop(run)
            del self._by_thread[run.name.user, run.name.thread_id]
            self._evictable.pop(run, None)
            self._droppable.pop(run, None)
            self._wake_writers()

    def make_room(self, run: KeptRun) -> None:
        """After any change to `run`: ended runs go first, then the oldest frames that were delivered."""
        if run not in self._sizes:
            return
        was_full = self._excess() > 0
        self._drop(run, run.size - self.limits.max_run_bytes)
        while self._excess() > 0 and self._evictable:
            self._evict()
        while self._excess() > 0 and self._droppable:
            # The largest gives first, so that it does not cost the others their replay.
            self._drop(max(self._droppable, key=self._sizes.__getitem__), self._excess())
        if was_full:
            self._wake_writers()

    async def wait_for_room(self, run: KeptRun) -> None:
        """An app writes as fast as its reader takes, and without one until memory is full.

        It never waits once its reader has had everything, so runs that are stuck cannot starve it.
        """
        while (
            not run.has_ended
            and run.frames.has_undelivered
            and (run.reader or run.size > self.limits.max_run_bytes or self._excess() > 0)
        ):
            run.may_have_room.clear()
            self._waiting.add(run)
            try:
                await run.may_have_room.wait()
            finally:
                self._waiting.discard(run)

    def _excess(self) -> int:
        return self._total - self.limits.max_total_bytes

    def _evict(self) -> None:
        """Forgets the oldest ended run, if possible one that was read to its end."""
        delivered = (run for run in self._evictable if not run.frames.has_undelivered)
        next(delivered, next(iter(self._evictable))).stop()

    def _drop(self, run: KeptRun, enough_bytes: int) -> None:
        # Without a reader nothing is dropped: the last frames sent may have been lost with the connection.
        if run.reader:
            run.frames.drop_delivered(enough_bytes)
        self._total += run.size - self._sizes[run]
        self._sizes[run] = run.size
        _include(self._evictable, run, run.has_ended and run.reader is None)
        _include(self._droppable, run, run.reader is not None and run.frames.has_delivered)

    def _wake_writers(self) -> None:
        if self._excess() <= 0:
            for run in self._waiting:
                run.may_have_room.set()


def _include(runs: dict[KeptRun, None], run: KeptRun, belongs: bool) -> None:
    if belongs:
        runs[run] = None
    else:
        runs.pop(run, None)
