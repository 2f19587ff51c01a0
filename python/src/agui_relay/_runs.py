"""The runs in progress, and how a tool finds its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._approvals import Approvals
from ._assertion import Caller, RunAssertion


class NoRunError(RuntimeError):
    """`take_approval` or `caller` could not tell which run in progress it was called for."""


class Run:
    def __init__(self, assertion: RunAssertion) -> None:
        self.caller = assertion.caller
        self.name = assertion.run
        self.user = assertion.run.user
        self.thread_id = assertion.run.thread_id
        self.approvals = Approvals(assertion.approvals)
        self.has_ended = False

    def end(self) -> None:
        """Tasks and threads may keep this object long afterwards, so it must be of no use to them."""
        self.approvals.revoke()
        self.has_ended = True


_current: ContextVar[Run | None] = ContextVar("agui_relay.run", default=None)
_by_thread: dict[str, list[Run]] = {}
_by_thread_lock = threading.Lock()

_PASS_THREAD_ID = (
    "If your framework runs tools outside the request's context, pass thread_id=<the run's threadId>."
)


@contextmanager
def running(run: Run) -> Iterator[None]:
    with _by_thread_lock:
        runs = _by_thread.setdefault(run.thread_id, [])
        # The relay runs one at a time on a thread, so it has given up on any that is still here.
        for earlier in runs:
            if earlier.user == run.user:
                earlier.end()
        runs.append(run)
    token = _current.set(run)
    try:
        yield
    finally:
        run.end()
        with _by_thread_lock:
            runs.remove(run)
            if not runs:
                del _by_thread[run.thread_id]
        _current.reset(token)


def _find(thread_id: str | None) -> Run:
    inherited = _current.get()
    if thread_id is None:
        if inherited is None:
            raise NoRunError(f"There is no run here. Is the app behind RelayMiddleware? {_PASS_THREAD_ID}")
        if inherited.has_ended:
            raise NoRunError(f"The run that this code was started by has ended. {_PASS_THREAD_ID}")
        return inherited

    with _by_thread_lock:
        runs = [run for run in _by_thread.get(thread_id, ()) if not run.has_ended]
    if len(runs) != 1:
        raise NoRunError(f"Thread {thread_id!r} has {len(runs) or 'no'} runs in progress in this process.")
    if inherited and not inherited.has_ended and inherited.user != runs[0].user:
        raise NoRunError(
            "thread_id names one user's run, but this code was started by another's. "
            "Start a worker that users share with contextvars.Context().run(...)."
        )
    return runs[0]


def take_approval(
    tool: str,
    arguments: object,
    *,
    approvers: int = 0,
    tool_call_id: str | None = None,
    thread_id: str | None = None,
) -> bool:
    """Whether the user approved this tool with exactly these arguments. Each approval answers `True` once.

    Call it just before acting, from a sync or async tool or a worker thread. The logger `agui_relay` says
    why an answer was `False`.

    Args:
        tool: The tool's name, as the model called it.
        arguments: All that the model passed and nothing else: a dict, a pydantic model or a dataclass.
        approvers: How many people besides the caller must have said yes.
        tool_call_id: Takes only the approval of this call.
        thread_id: The run's `threadId`, for a tool that runs outside its request's context. Get it from the
            framework, never from the model. It needs `tool_call_id`.

    Raises:
        NoRunError: There is no such run, or it has ended, or `thread_id` lacks `tool_call_id`.
        TypeError: `approvers` is not a whole number.
    """
    run = _find(thread_id)
    if thread_id is not None and not tool_call_id:
        raise NoRunError(
            "Pass tool_call_id with thread_id. "
            "Without it, a tool left over from an ended run could take this run's approval."
        )
    return run.approvals.take(tool, arguments, tool_call_id, approvers)


def caller(*, thread_id: str | None = None) -> Caller:
    """The user whose run this is. `thread_id` and `NoRunError` are as for `take_approval`."""
    return _find(thread_id).caller
