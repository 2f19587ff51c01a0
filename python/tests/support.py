"""Signs requests as the relay would, and serves apps on loopback."""

import base64
import hashlib
import json
import secrets
import socket
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import jwt
import uvicorn
from cryptography.hazmat.primitives.asymmetric import ec

from agui_relay import RelayMiddleware

VECTORS = json.loads((Path(__file__).parents[2] / "test/vectors/agent-kits.json").read_text("utf-8"))
SIGNERS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("relay", "other")}
GRANTED = [{"tool": "pay", "tool_call": "c1", "canonical": '{"amount":5}'}]
PAY = ("pay", {"amount": 5})


def public_key(signer, kid):
    return {**jwt.algorithms.ECAlgorithm.to_jwk(SIGNERS[signer].public_key(), as_dict=True), "kid": kid}


OPTIONS = {"keys": {"keys": [public_key("relay", "current")]}, "audience": VECTORS["audience"]}


def sha256(text):
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()


def without_nulls(members):
    return {key: value for key, value in members.items() if value is not None}


def signed(**case):
    """The arguments of an httpx request, for a case of the vectors' form."""
    body = case.get("body", VECTORS["body"])
    approvals = [
        without_nulls(
            {**each, "canonical": None, "arguments_sha256": (each and sha256(each["canonical"])) or None}
        )
        for each in case.get("granted", ())
    ]
    fresh = {
        "jti": str(uuid.uuid4()),
        "body_sha256": sha256(case.get("signedBody", body)),
        "approvals": approvals,
    }
    token = token_of(case, VECTORS["header"], {**VECTORS["claims"], **fresh})
    return {"headers": {"Relay-Assertion": token, **case.get("headers", {})}, "content": body.encode()}


def resumable(**case):
    """As `signed`, from a relay that can rejoin."""
    return signed(**case, headers={"Relay-Thread": "thread-1"})


def rejoin(**case):
    """The arguments of an httpx GET or DELETE, for a case of the vectors' rejoins."""
    method = case.get("method", "GET")
    claims = {**VECTORS["rejoinClaims"], "jti": str(uuid.uuid4()), "htm": method}
    headers = {
        "Relay-Assertion": token_of(case, VECTORS["rejoinHeader"], claims),
        "Relay-Run": case.get("run", "run-1"),
        "Last-Event-ID": case.get("lastEventId"),
    }
    return {"method": method, "url": "/", "headers": without_nulls(headers)}


def token_of(case, header, claims):
    claims = without_nulls({**claims, **case.get("claims", {})})
    if "exp" in claims:
        claims["exp"] += int(time.time())
    header = {**header, **case.get("header", {})}
    key = {"ES256": SIGNERS[case.get("signer", "relay")], "HS256": secrets.token_hex(32), "none": None}
    return case.get("token", jwt.encode(claims, key[header["alg"]], header["alg"], header))


def app_of(work):
    """An ASGI app that answers with the JSON of `work(body)`."""

    async def app(scope, receive, send):
        answer = json.dumps(work((await receive()).get("body"))).encode()
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": answer})

    return app


def client_of(app=None, **options):
    guarded = RelayMiddleware(app or app_of(lambda _: "ran"), **{**OPTIONS, **options})
    return httpx.AsyncClient(transport=httpx.ASGITransport(guarded), base_url="http://agent.example")


def refusal_of(response):
    return response.status_code, response.json()["error"]["code"]


@contextmanager
def serving(app, **config):
    """A real uvicorn, and a client for it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, **{"timeout_graceful_shutdown": 2, **config})
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=url, timeout=30, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
