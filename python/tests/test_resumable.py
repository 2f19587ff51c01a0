"""Resumable runs, step by step: what the app sees, what each reader gets, and what memory they take."""

import asyncio
import gc
import tracemalloc
import weakref

import pytest

from agui_relay import NoRunError, take_approval
from connections import SSE_START, Agent, settle
from support import PAY, signed

pytestmark = pytest.mark.anyio

FRAME = f"data: {'x' * 940}\n\n"
"""Takes a little over 1,000 bytes to keep."""
UNBUFFERED = {b"cache-control": b"no-transform", b"x-accel-buffering": b"no"}


def has_ended(run):
    try:
        run.context.run(take_approval, "another tool", {})
    except NoRunError:
        return True
    return False


async def until(condition):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("It never came true.")


@pytest.mark.parametrize("spec", ["2.3", "2.4"])
@pytest.mark.parametrize("cancels", [False, True])
async def test_the_app_sees_nothing_of_a_hang_up_and_all_of_a_stop(spec, cancels):
    async with Agent() as agent:
        run = await agent.start(spec=spec)
        await run.write("data: 1\n\n")
        await run.post.hang_up()
        if cancels:
            run.post.task.cancel()
        await run.write("data: 2\n\n")
        assert (run.saw_hang_up, run.failure, run.context.run(take_approval, *PAY)) == (False, None, True)
        assert (await agent.rejoin(1)).frames == [["id: 2", "data: 2"]]

        assert (await agent.rejoin(method="DELETE")).status == 204
        await run.write("data: 3\n\n")
        assert has_ended(run)
        if cancels:
            assert isinstance(run.failure, asyncio.CancelledError)
        else:
            assert (run.saw_hang_up, isinstance(run.failure, OSError)) == (True, spec == "2.4")
        assert [(await agent.rejoin(method=method)).status for method in ("GET", "DELETE")] == [404, 404]


@pytest.mark.parametrize("resumable", [False, True])
async def test_an_event_stream_tells_proxies_not_to_buffer_it(resumable):
    async with Agent(resumable=resumable) as agent:
        run = await agent.start()
        await run.write(None)
        assert UNBUFFERED.items() <= run.post.headers.items()


async def test_a_hang_up_before_the_headers_stops_the_run():
    async with Agent() as agent:
        run = await agent.start(start=None)
        assert (await agent.rejoin()).status == 404
        await run.post.hang_up()
        await run.write(SSE_START, "data: 1\n\n")
        assert (run.saw_hang_up, has_ended(run), (await agent.rejoin()).status) == (True, True, 404)


async def test_a_request_that_is_cancelled_before_the_headers_cancels_the_app():
    async with Agent() as agent:
        run = await agent.start(start=None)
        run.post.task.cancel()
        await settle()
        assert isinstance(run.failure, asyncio.CancelledError)
        assert run.post.task.cancelled()


@pytest.mark.parametrize(
    ("options", "post"),
    [
        ({"resumable": False}, {}),
        ({}, {"sign": signed}),
        ({}, {"start": {**SSE_START, "status": 500}}),
        ({}, {"start": {**SSE_START, "headers": [(b"content-type", b"application/json")]}}),
        ({}, {"start": {**SSE_START, "headers": [*SSE_START["headers"], (b"content-encoding", b"gzip")]}}),
    ],
)
async def test_other_answers_pass_unchanged_and_stop_at_a_hang_up(options, post):
    async with Agent(**options) as agent:
        run = await agent.start(**post)
        await run.write("id: 7\ndata: 1\n\n")
        assert (run.post.body, b"relay-resumable" in run.post.headers) == (b"id: 7\ndata: 1\n\n", False)
        assert (await agent.rejoin()).status == 404
        await run.post.hang_up()
        assert (run.saw_hang_up, has_ended(run)) == (True, True)
        await run.write(None)


@pytest.mark.parametrize(
    ("options", "status"), [({}, 404), ({"resumable": False}, 404), ({"resumable": True}, 200)]
)
@pytest.mark.parametrize(
    "become",
    [
        lambda patch: patch.setenv("AWS_LAMBDA_FUNCTION_NAME", "agent"),
        lambda patch: patch.setenv("SERVER_SOFTWARE", "gunicorn/23.0.0"),
        lambda patch: patch.setattr("multiprocessing.parent_process", object),
    ],
    ids=["serverless", "gunicorn", "multiprocessing"],
)
async def test_one_of_several_processes_is_resumable_only_if_told(become, options, status, monkeypatch, caplog):
    become(monkeypatch)
    async with Agent(**options) as agent:
        for _ in range(2):
            await (await agent.start()).write(None)
        assert (await agent.rejoin()).status == status
        assert caplog.text.count("Runs cannot be rejoined") == (0 if options else 1)


async def test_frames_keep_their_bytes_and_a_declared_length_goes():
    async with Agent() as agent:
        run = await agent.start(
            start={**SSE_START, "headers": [*SSE_START["headers"], (b"Content-Length", b"9")]}
        )
        await run.write(b"event: a\r\ndata:\xff \r\n\r", b"\ndata: 2\rid: 9\n\n", None)
        assert run.post.headers == {
            b"content-type": b"text/event-stream",
            b"relay-resumable": b"true",
            **UNBUFFERED,
        }
        assert run.post.body == b":\n\nid: 1\nevent: a\r\ndata:\xff \r\n\r\nid: 2\ndata: 2\r\n\n"
        assert (await agent.rejoin()).body == run.post.body


async def test_heartbeats_reach_the_reader_and_are_not_kept():
    async with Agent(heartbeat_seconds=None) as agent:
        run = await agent.start()
        await run.write(": ping\n\n", ": ping\n", "data: 1\n\n", None)
        assert run.post.body == b":\n\n" * 3 + b"id: 1\ndata: 1\n\n"
        assert (await agent.rejoin()).body == b":\n\nid: 1\ndata: 1\n\n"
    async with Agent(heartbeat_seconds=0.005) as agent:
        await agent.start()
        reader = await agent.rejoin()
        await until(lambda: reader.body.startswith(b":\n\n" * 3))


async def test_a_newer_reader_replaces_one_that_is_stuck_and_cuts_one_that_is_not():
    async with Agent() as agent:
        run = await agent.start(takes=False)
        await run.write("data: 1\n\n", "data: 2\n\n")
        older = await agent.rejoin()
        newer = await agent.rejoin(1)
        await run.write("data: 3\n\n", None)
        assert (older.ids, older.task.done(), older.is_complete) == ([1, 2], True, False)
        assert (newer.ids, newer.is_complete) == ([2, 3], True)


@pytest.mark.parametrize("last", ["GET", "DELETE"])
async def test_gets_that_arrive_together_are_all_answered(last):
    async with Agent() as agent:
        await (await agent.start()).write("data: 1\n\n", None)
        *older, newest = await asyncio.gather(*(agent.rejoin(method=each) for each in ["GET"] * 7 + [last]))
        assert [(each.status, each.body[:1]) for each in older] == [(200, b":")] * 7
        assert (newest.ids, newest.is_complete) == ([1] if last == "GET" else [], True)


@pytest.mark.parametrize("start", [SSE_START, None])
@pytest.mark.parametrize("next_post", [{}, {"sign": signed}])
async def test_the_same_users_next_run_stops_the_last(start, next_post):
    async with Agent() as agent:
        earlier = await agent.start(start=start)
        await agent.start(sub="user-2")
        assert not earlier.saw_hang_up
        later = await agent.start(**next_post)
        assert (earlier.saw_hang_up, has_ended(earlier), later.post.status) == (True, True, None)
        await earlier.write(None)
        assert (later.post.status, has_ended(later)) == (200, False)
        await later.write(None)


async def test_the_next_run_waits_only_so_long_for_an_app_that_ignores_its_stop(monkeypatch):
    monkeypatch.setattr("agui_relay._resumable.UNWIND_SECONDS", 0.01)
    async with Agent() as agent:
        await agent.start()
        await agent.rejoin(method="DELETE")
        later = await agent.start()
        await until(lambda: later.post.status == 200)


async def test_a_broken_app_ends_its_run_with_a_frame_that_says_so_and_the_server_hears_of_it():
    async with Agent() as agent:
        run = await agent.start()
        await run.write('data: 1\n\ndata: {"a', RuntimeError("broke"))
        for reader in (run.post, await agent.rejoin()):
            assert (reader.frames[-1][:2], reader.is_complete) == (["id: 2", "event: relay-broken"], True)
        assert str(run.post.task.exception()) == "broke"


async def test_a_failure_after_the_request_was_cancelled_is_logged(caplog):
    async with Agent() as agent:
        run = await agent.start()
        run.post.task.cancel()
        await run.write(RuntimeError("broke"))
        assert "broke" in caplog.text


@pytest.mark.parametrize("reader", ["gone", "stuck"])
async def test_a_run_that_nobody_reads_is_stopped(reader, caplog):
    async with Agent(rejoin_seconds=0.02) as agent:
        run = await agent.start(takes=False)
        if reader == "gone":
            await run.post.hang_up()
        await run.write(FRAME, FRAME)
        await until(lambda: has_ended(run) and "nobody read" in caplog.text)
        assert (await agent.rejoin()).status == 404
        await run.write(None)
        await until(run.post.task.done)


async def test_a_silent_run_with_a_reader_goes_on_and_an_ended_one_is_forgotten():
    async with Agent(rejoin_seconds=0.02) as agent:
        run = await agent.start()
        await asyncio.sleep(0.06)
        await run.write(FRAME, None)
        assert run.post.ids == [1]
        await asyncio.sleep(0.06)
        assert (await agent.rejoin()).status == 404


async def test_an_ended_run_does_not_keep_its_request():
    async with Agent() as agent:
        run = await agent.start()
        await run.write(FRAME, None)
        request = weakref.ref(run.post)
        agent._runs.clear()
        del run
        gc.collect()
        assert (request(), (await agent.rejoin()).ids) == (None, [1])


@pytest.mark.parametrize("limit", ["max_run_bytes", "max_total_bytes"])
async def test_past_a_limit_the_oldest_delivered_frames_go(limit):
    async with Agent(**{limit: 3500}) as agent:
        run = await agent.start()
        await run.write(*[FRAME] * 10)
        assert run.post.ids == list(range(1, 11))
        assert [(await agent.rejoin(after)).status for after in (None, 6, 10**30)] == [410] * 3
        assert (await agent.rejoin(7)).ids == [8, 9, 10]


@pytest.mark.parametrize("limit", ["max_run_bytes", "max_total_bytes"])
async def test_with_no_reader_the_app_waits_at_the_limit_and_nothing_is_lost(limit):
    async with Agent(**{limit: 3500}) as agent:
        run = await agent.start()
        await run.write(FRAME)
        await run.post.hang_up()
        await run.write(*[FRAME] * 9, None)
        assert run.written == 3
        reader = await agent.rejoin()
        await settle()
        assert (reader.ids, reader.is_complete) == (list(range(1, 11)), True)


async def test_a_slow_reader_holds_the_app_back_and_loses_nothing():
    async with Agent(max_run_bytes=1, max_total_bytes=1) as agent:
        run = await agent.start(takes=False)
        await run.write(FRAME * 3, FRAME[:500], FRAME[500:], None)
        assert run.written == 0
        run.post.takes_bytes.set()
        await settle()
        assert (run.post.ids, run.post.is_complete) == ([1, 2, 3, 4], True)


async def test_a_stuck_run_starves_no_run_that_is_being_read_and_its_stop_frees_the_rest():
    async with Agent(max_total_bytes=3500) as agent:
        runs = [await agent.start(thread) for thread in "abc"]
        for run in runs[:2]:
            await run.post.hang_up()
        await runs[0].write(*[FRAME] * 9)
        await runs[1].write(FRAME, FRAME)
        await runs[2].write(*[FRAME] * 9)
        assert [run.written for run in runs] == [3, 0, 9]
        await agent.rejoin(thread="a", method="DELETE")
        assert runs[1].written == 2


async def test_ended_runs_go_first_and_those_that_were_read_before_the_others():
    async with Agent(max_total_bytes=4500) as agent:
        unread, read, live = [await agent.start(thread) for thread in ("unread", "read", "live")]
        await unread.post.hang_up()
        for run in (unread, read):
            await run.write(FRAME, None)
        await live.write(FRAME, FRAME, FRAME)
        answers = [await agent.rejoin(thread=thread) for thread in ("read", "unread", "live")]
        assert [(each.status, each.ids) for each in answers] == [(404, []), (200, [1]), (200, [1, 2, 3])]


async def test_an_ended_run_is_not_taken_from_its_reader():
    async with Agent(max_total_bytes=2500) as agent:
        await (await agent.start()).write(FRAME, FRAME, None)
        reader = await agent.rejoin(takes=False)
        await (await agent.start("other")).write(*[FRAME] * 5)
        reader.takes_bytes.set()
        await settle()
        assert (reader.ids, reader.is_complete) == ([1, 2], True)


async def test_the_largest_run_gives_up_frames_first():
    async with Agent(max_total_bytes=5500) as agent:
        await (await agent.start("small")).write(FRAME)
        await (await agent.start("large")).write(*[FRAME] * 9)
        assert [(await agent.rejoin(thread=thread)).status for thread in ("small", "large")] == [200, 410]


async def test_past_max_runs_an_ended_run_goes_or_the_new_one_is_not_resumable(caplog):
    async with Agent(max_runs=1) as agent:
        await (await agent.start("ended")).write(None)
        live, extra = await agent.start("live"), await agent.start("extra")
        assert [b"relay-resumable" in run.post.headers for run in (live, extra)] == [True, False]
        assert ((await agent.rejoin(thread="ended")).status, "max_runs" in caplog.text) == (404, True)
        await extra.write(None)


async def test_a_frame_that_never_ends_stops_its_run(caplog):
    async with Agent(max_run_bytes=1) as agent:
        run = await agent.start()
        await run.write("data: 1\n\ndata: ", *[b"x" * 2**20] * 65)
        assert (run.saw_hang_up, run.post.ids, run.post.is_complete) == (True, [1, 2], True)
        assert "a frame exceeds" in caplog.text


async def test_tiny_frames_take_about_the_memory_that_the_limit_says():
    async with Agent(max_run_bytes=200_000) as agent:
        run = await agent.start()
        tracemalloc.start()
        for _ in range(100):
            await run.write("data:\n\n" * 200)
            run.post.body = b""
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert 100_000 < held < 300_000
