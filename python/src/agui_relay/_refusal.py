from typing import Literal

Code = Literal[
    "invalid_last_event_id",
    "invalid_assertion",
    "run_not_found",
    "frames_gone",
    "body_too_large",
    "keys_unavailable",
    "replay_store_unavailable",
]

_STATUS: dict[Code, int] = {
    "invalid_last_event_id": 400,
    "invalid_assertion": 401,
    "run_not_found": 404,
    "frames_gone": 410,
    "body_too_large": 413,
    "keys_unavailable": 503,
    "replay_store_unavailable": 503,
}


class Refusal(Exception):
    """Why a request does not reach the agent. The message is sent to whoever asked."""

    def __init__(self, message: str, code: Code = "invalid_assertion") -> None:
        super().__init__(message)
        self.code = code
        self.status = _STATUS[code]
