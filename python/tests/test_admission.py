"""Options, keys, bodies and the replay store."""

import asyncio
import json

import pytest
import uvicorn
from fastapi import FastAPI, Response

from agui_relay import RelayMiddleware
from support import OPTIONS, client_of, public_key, refusal_of, serving, signed

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"audience": ""}, "audience"),
        ({"keys": None}, "keys must be"),
        ({"keys": "relay.example/.well-known/jwks.json"}, "keys must be"),
        ({"keys": public_key("relay", "current")}, "keys must be"),
        ({"heartbeat_seconds": 0}, "above 0"),
        ({"heartbeat_seconds": float("inf")}, "at most 3600"),
        ({"heartbeat_seconds": float("nan")}, "above 0"),
        ({"max_body_bytes": 0}, "above 0"),
        ({"resumable": "false"}, "True or False"),
        ({"rejoin_seconds": 0}, "above 0"),
        ({"rejoin_seconds": float("inf")}, "at most 3600"),
        ({"max_run_bytes": 0}, "above 0"),
        ({"max_total_bytes": float("nan")}, "above 0"),
        ({"max_runs": 0}, "above 0"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        client_of(**options)


async def test_a_bad_option_in_add_middleware_stops_the_server_from_starting(caplog):
    app = FastAPI()
    app.add_middleware(RelayMiddleware, **{**OPTIONS, "keys": "relay.example"})
    config = uvicorn.Config(app, log_config=None)
    config.load()
    lifespan = config.lifespan_class(config)
    await lifespan.startup()
    assert lifespan.should_exit
    assert "keys must be" in caplog.text


async def test_without_a_lifespan_a_bad_option_lets_nothing_in():
    with pytest.raises(ValueError, match="audience"):
        await client_of(audience="", public_paths=["/"]).get("/")


async def test_keys_may_be_text():
    assert (await client_of(keys=json.dumps(OPTIONS["keys"])).post("/", **signed())).json() == "ran"


@pytest.mark.parametrize("public_paths", [["/health"], "/health"])
async def test_only_exact_paths_are_public(public_paths):
    client = client_of(public_paths=public_paths)
    statuses = [(await client.get(path)).status_code for path in ("/health", "/health?a=1", "/", "/health/run")]
    assert statuses == [200, 200, 401, 401]


async def test_a_websocket_is_closed():
    sent = asyncio.Queue()
    await RelayMiddleware(None, **OPTIONS)({"type": "websocket", "path": "/"}, None, sent.put)
    assert sent.get_nowait() == {"type": "websocket.close", "code": 1008}


async def test_the_body_limit():
    client = client_of(max_body_bytes=4)
    assert (await client.post("/", **signed(body="1234"))).json() == "ran"
    assert refusal_of(await client.post("/", **signed(body="12345"))) == (413, "body_too_large")


async def test_a_body_is_awaited_only_while_its_assertion_is_good():
    reads = []

    async def endless():
        reads.append(1)
        yield b"{"
        await asyncio.Event().wait()

    assert ((await client_of().post("/", content=endless())).status_code, reads) == (401, [])
    late = {**signed(claims={"exp": -28}), "content": endless()}
    assert "has expired" in (await client_of().post("/", **late)).text


async def test_fetched_keys_are_kept_renewed_and_missed(caplog):
    relay, keys, fetches = FastAPI(), [*OPTIONS["keys"]["keys"]], []
    relay.get("/keys")(lambda: fetches.append(1) or {"keys": keys})
    relay.get("/page")(lambda: Response("<html>"))
    with serving(relay) as server:
        client = client_of(keys=f"{server.base_url}/keys")
        answers = await asyncio.gather(*(client.post("/", **signed()) for _ in range(5)))
        assert ([answer.json() for answer in answers], fetches) == (["ran"] * 5, [1])
        keys.append(public_key("other", "next"))
        await asyncio.sleep(1.1)
        assert (await client.post("/", **signed(header={"kid": "next"}, signer="other"))).json() == "ran"
        for path in ("/page", "/absent"):
            response = await client_of(keys=f"{server.base_url}{path}").post("/", **signed())
            assert refusal_of(response) == (503, "keys_unavailable")
    assert "404" in caplog.text


@pytest.mark.parametrize("kind", ["sync", "async", "returns an awaitable"])
async def test_a_shared_store_stops_a_replay_at_another_process(kind):
    used = {}

    def add(jti, seconds):  # Like Redis's SET NX, it gives None for a key that exists.
        if jti in used:
            return None
        used[jti] = seconds
        return True

    async def add_async(jti, seconds):
        return add(jti, seconds)

    store = {"sync": add, "async": add_async, "returns an awaitable": lambda *args: add_async(*args)}[kind]
    request = signed()
    assert (await client_of(replay_store=store).post("/", **request)).json() == "ran"
    assert "used before" in (await client_of(replay_store=store).post("/", **request)).text
    assert min(used.values()) > 150


@pytest.mark.parametrize("store", [lambda *_: 1 / 0, lambda *_: object()])
async def test_a_store_that_fails_or_is_unclear_refuses_the_request(store):
    response = await client_of(replay_store=store).post("/", **signed())
    assert refusal_of(response) == (503, "replay_store_unavailable")
