"""Reads the Relay-Assertion header, which docs/service-identity.md specifies."""

import base64
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import jwt

from ._keys import FetchedKeys, GivenKeys
from ._refusal import Refusal

RUN_TYPE = "relay-assertion+jwt"
REJOIN_TYPE = "relay-rejoin+jwt"
CLOCK_SKEW_SECONDS = 30
EXPIRED = "The assertion has expired. If it is new, check the agent's clock."


@dataclass(frozen=True)
class Caller:
    """The user whose run this is. It takes `issuer`, `tenant` and `subject` together to name one."""

    issuer: str
    """The identity provider that the user signed in with."""
    tenant: str | None
    """The user's organisation, if the relay reads one from their token."""
    subject: str
    """The user's id at that provider."""
    scopes: tuple[str, ...]
    """The scopes of the user's token."""
    auth_time: float | None
    """When the user signed in, in seconds since 1970, if their token says."""
    actor: str | None = None
    """The operator who started this run for the user, if one did. `scopes` are then the operator's."""


@dataclass(frozen=True)
class Approval:
    tool: str | None
    tool_call_id: str | None
    arguments_sha256: str | None
    approvers: int
    """How many people besides the caller said yes."""


User = tuple[str, str | None, str]
"""Issuer, tenant and subject."""


@dataclass(frozen=True)
class RunName:
    user: User
    thread_id: str
    run_id: str


@dataclass(frozen=True)
class Assertion:
    id: str
    expires_at: float
    run: RunName

    def seconds_left(self) -> float:
        return self.expires_at + CLOCK_SKEW_SECONDS - time.time()


@dataclass(frozen=True)
class RunAssertion(Assertion):
    """Starts a run."""

    caller: Caller
    body_sha256: str
    approvals: tuple[Approval, ...]


@dataclass(frozen=True)
class RejoinAssertion(Assertion):
    """Reads or stops a run. It approves nothing, and starts nothing."""

    method: str


_Kind = TypeVar("_Kind", bound=Assertion)


class AssertionReader:
    """Checks all that the header alone can prove, so that a stranger's body is never read."""

    def __init__(self, keys: str | Mapping[str, Any], audience: str, issuer: str) -> None:
        if not audience or not issuer:
            raise ValueError('audience and issuer must not be empty. Try audience="agui-relay:agent:default".')
        if not keys:
            raise ValueError("keys must be the URL of the relay's /.well-known/jwks.json, or that document.")
        if isinstance(keys, str) and keys.lstrip().startswith("{"):
            keys = json.loads(keys)
        self._keys = GivenKeys(keys) if isinstance(keys, Mapping) else FetchedKeys(str(keys))
        self._audience = audience
        self._issuer = issuer

    async def read_run(self, token: str | None) -> RunAssertion:
        return await self._read(token, RUN_TYPE, _run_assertion)

    async def read_rejoin(self, token: str | None) -> RejoinAssertion:
        return await self._read(token, REJOIN_TYPE, _rejoin_assertion)

    async def _read(self, token: str | None, typ: str, parse: Callable[[dict[str, Any]], _Kind]) -> _Kind:
        if not token:
            raise Refusal("The request has no Relay-Assertion header.")
        try:
            return parse(await self._verified_claims(token, typ))
        except jwt.ExpiredSignatureError:
            raise Refusal(EXPIRED) from None
        except jwt.InvalidAudienceError:
            raise Refusal(f"The assertion's \"aud\" is not this agent's audience, {self._audience}.") from None
        except jwt.InvalidIssuerError:
            raise Refusal(f'The assertion\'s "iss" is not the expected issuer, {self._issuer}.') from None
        except jwt.InvalidSignatureError:
            raise Refusal("The assertion's signature is wrong.") from None
        except (jwt.PyJWTError, KeyError, TypeError, ValueError):
            raise Refusal("The assertion is malformed.") from None

    async def _verified_claims(self, token: str, typ: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if header.get("typ") != typ or header.get("alg") != "ES256":
            raise Refusal(f'The assertion\'s "typ" and "alg" must be {typ} and ES256.')
        key = await self._keys.find(header.get("kid"))
        if key is None:
            raise Refusal("The assertion's key is not in the key set. Is it another relay's?")
        return jwt.decode(
            token,
            key.key,
            algorithms=["ES256"],
            issuer=self._issuer,
            audience=self._audience,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp"], "verify_iat": False},
        )


def _run_name(claims: dict[str, Any]) -> RunName:
    idp, tenant, subject = claims["idp"], claims.get("tenant"), claims["sub"]
    names = (idp, "" if tenant is None else tenant, subject, claims["thread"], claims["run"])
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a claim that names the run is not a string")
    return RunName((idp, tenant, subject), claims["thread"], claims["run"])


def _rejoin_assertion(claims: dict[str, Any]) -> RejoinAssertion:
    return RejoinAssertion(claims["jti"], float(claims["exp"]), _run_name(claims), claims["htm"])


def _approval(entry: dict[str, Any], caller: str) -> Approval:
    approvers = entry.get("approvers", [])
    if not isinstance(approvers, list) or not all(isinstance(each["sub"], str) for each in approvers):
        raise TypeError("approvers has the wrong shape")
    others = {each["sub"] for each in approvers} - {caller}
    return Approval(entry.get("tool"), entry.get("tool_call"), entry.get("arguments_sha256"), len(others))


def _run_assertion(claims: dict[str, Any]) -> RunAssertion:
    # A string of scopes would be read as its letters.
    if not isinstance(claims["scopes"], list) or not all(
        isinstance(each, dict) for each in claims["approvals"]
    ):
        raise TypeError("scopes or approvals have the wrong shape")
    return RunAssertion(
        id=claims["jti"],
        expires_at=float(claims["exp"]),
        caller=Caller(
            issuer=claims["idp"],
            tenant=claims.get("tenant"),
            subject=claims["sub"],
            scopes=tuple(claims["scopes"]),
            auth_time=claims.get("auth_time"),
            actor=claims["act"]["sub"] if "act" in claims else None,
        ),
        run=_run_name(claims),
        body_sha256=claims["body_sha256"],
        approvals=tuple(_approval(entry, claims["sub"]) for entry in claims["approvals"]),
    )


def digest(data: bytes) -> str:
    """SHA-256 in unpadded base64url."""
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
