"""The vectors that the TypeScript kit passes too."""

import datetime
import json

import pytest

from agui_relay import Caller, caller, take_approval
from connections import Agent, Connection
from support import VECTORS, app_of, client_of, refusal_of, rejoin, signed

pytestmark = pytest.mark.anyio


def each(kind):
    return pytest.mark.parametrize("case", VECTORS[kind], ids=lambda case: case["name"])


@each("requests")
async def test_request(case):
    calls = []
    client = client_of(app_of(lambda body: calls.append((caller(), body))))
    request = signed(**case)
    response = await client.post("/", **request)
    if "refusal" in case:
        assert (refusal_of(response), calls) == ((401, "invalid_assertion"), [])
        assert case["refusal"] in response.json()["error"]["message"]
        assert response.headers["WWW-Authenticate"] == "Relay-Assertion"
        return
    assert response.status_code == 200
    assert "used before" in (await client.post("/", **request)).text
    claims = {**VECTORS["claims"], **case.get("claims", {})}
    scopes, actor = tuple(claims["scopes"]), claims.get("act", {}).get("sub")
    user = Caller(claims["idp"], claims["tenant"], claims["sub"], scopes, claims["auth_time"], actor)
    assert calls == [(user, request["content"])]


@each("rejoins")
async def test_rejoin(case):
    async with Agent() as agent:
        run = await agent.start()
        await run.write("data: 1\n\ndata: 2\n\ndata: 3\n\n")
        request = rejoin(**case)
        answer = await Connection.open(agent.kit, **request)
        assert (answer.status, answer.ids) == (case["status"], case.get("ids", []))
        assert run.saw_hang_up is (case["status"] == 204)
        if "refusal" in case:
            assert case["refusal"] in json.loads(answer.body)["error"]["message"]
        else:
            assert b"used before" in (await Connection.open(agent.kit, **request)).body


@each("frames")
async def test_frames(case):
    sent = case["sent"].encode()
    cuts = [[sent[:at], sent[at:]] for at in range(len(sent))]
    expected = [[f"id: {number}", *lines] for number, lines in enumerate(case["kept"], 1)]
    async with Agent() as agent:
        for chunks in [*cuts, [bytes([byte]) for byte in sent]]:
            run = await agent.start()
            await run.write(*chunks, RuntimeError("broke") if case.get("breaks") else None)
            assert run.post.frames == (await agent.rejoin()).frames == expected


@each("arguments")
async def test_arguments(case):
    client = client_of(app_of(lambda _: take_approval("pay", json.loads(case["streamed"]))))
    granted = [{"tool": "pay", "canonical": case["canonical"]}]
    assert (await client.post("/", **signed(granted=granted))).json() is True


@each("times")
async def test_times(case, caplog):
    at = datetime.datetime.fromtimestamp(case["epochMs"] / 1000, datetime.timezone.utc)
    client = client_of(app_of(lambda _: take_approval("pay", {"at": at})))
    granted = [{"tool": "pay", "canonical": f'{{"at":"{case["name"]}"}}'}]
    assert (await client.post("/", **signed(granted=granted))).json() is case["approved"]
    assert case["approved"] or "make that parameter a string" in caplog.text


def take_as_in(take):
    demand = {"approvers": take["approvers"]} if "approvers" in take else {}
    return take_approval(take["tool"], take.get("arguments"), tool_call_id=take.get("toolCallId"), **demand)


@each("approvals")
async def test_approvals(case, caplog):
    def take_each(_):
        for take in case["takes"]:
            caplog.clear()
            if "throws" in take:
                with pytest.raises(TypeError, match=take["throws"]):
                    take_as_in(take)
            else:
                assert take_as_in(take) is take["approved"]
            assert take["logs"] in caplog.text if "logs" in take else caplog.text == ""
        return "done"

    response = await client_of(app_of(take_each)).post("/", **signed(granted=case["granted"]))
    assert response.json() == "done"
