"""One run's approvals, each of which can be taken once."""

import logging
import threading
from collections.abc import Mapping

from ._arguments import Spellings, UnhashableError
from ._assertion import Approval
from ._fields import fields_of

log = logging.getLogger("agui_relay")


class Approvals:
    def __init__(self, granted: tuple[Approval, ...]) -> None:
        self._granted = granted
        self._unspent = list(granted)
        self._lock = threading.Lock()

    def take(self, tool: str, arguments: object, tool_call_id: str | None, approvers: int) -> bool:
        if isinstance(approvers, bool) or not isinstance(approvers, int) or approvers < 0:
            raise TypeError(f"approvers must be a whole number, 0 or more, and not {approvers!r}.")
        if not self._granted:
            log.info("%r is not approved: this run carries no approval.", tool)
            return False
        try:
            spellings = Spellings(arguments)
            if self._spend(tool, spellings.uniform, tool_call_id, approvers):
                return True
            hashes = spellings.uniform | spellings.mixed()
            if self._spend(tool, hashes, tool_call_id, approvers):
                return True
            why = (
                self._too_few(tool, hashes, tool_call_id, approvers)
                or self._why_not(tool, hashes, tool_call_id)
                or self._difference(tool, arguments, spellings)
            )
        except UnhashableError as error:
            why = f"its arguments cannot be hashed, as {error}"
        log.warning("%r is not approved: %s.", tool, why)
        return False

    def _matching(self, tool: str, hashes: set[str], tool_call_id: str | None) -> list[Approval]:
        """Call it holding the lock."""
        return [
            approval
            for approval in self._unspent
            if approval.tool == tool
            and tool_call_id in (None, approval.tool_call_id)
            and approval.arguments_sha256 in hashes
        ]

    def _spend(self, tool: str, hashes: set[str], tool_call_id: str | None, approvers: int) -> bool:
        with self._lock:
            for approval in self._matching(tool, hashes, tool_call_id):
                if approval.approvers >= approvers:
                    self._unspent.remove(approval)
                    return True
        return False

    def revoke(self) -> None:
        with self._lock:
            self._unspent.clear()

    def _too_few(self, tool: str, hashes: set[str], tool_call_id: str | None, approvers: int) -> str | None:
        with self._lock:
            counts = [approval.approvers for approval in self._matching(tool, hashes, tool_call_id)]
        if not counts:
            return None
        return (
            f"it has {max(counts)} of the {approvers} approvers that the tool demands. "
            'Check "approvers" and "unless" in the relay\'s rule'
        )

    def _why_not(self, tool: str, hashes: set[str], tool_call_id: str | None) -> str | None:
        for_tool = [approval for approval in self._granted if approval.tool == tool]
        if not for_tool:
            if any(approval.tool is None for approval in self._granted):
                return "the approved interrupt named no tool call. Stream the call first, and set toolCallId"
            return f"this run's approvals are for {[approval.tool for approval in self._granted]}"
        calls = [approval.tool_call_id for approval in for_tool if approval.arguments_sha256 in hashes]
        if calls:
            is_spent = tool_call_id is None or tool_call_id in calls
            return "its approval has been taken already" if is_spent else f"the approved calls are {calls}"
        return None

    def _difference(self, tool: str, arguments: object, spellings: Spellings) -> str:
        """Arguments can be secret, so this names their keys and never their values."""
        if isinstance(arguments, Mapping):
            keys = list(arguments)
            approved = {approval.arguments_sha256 for approval in self._granted if approval.tool == tool}
            nulls = [key for key in keys if arguments[key] is None]
            for extra in (nulls, *([key] for key in keys)):
                if approved & Spellings({key: arguments[key] for key in keys if key not in extra}).uniform:
                    return f"the approved call lacks {extra}. Leave out defaults that the model did not write"
        else:
            keys = [field.keys[0] for field in fields_of(arguments) or ()]
        return (
            "the user approved other arguments. "
            f"Pass just what the model wrote; these have {keys}{spellings.advice()}"
        )
