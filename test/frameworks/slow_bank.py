"""The LangGraph example, with a bank that the test can hold before and after an approval is taken."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

import agent

from agui_relay import take_approval


def visit_bank(step: str, to: str) -> None:
    urlopen(f"{os.environ['BANK_URL']}/?{urlencode({'step': step, 'to': to})}").close()


def take_slowly(tool: str, payment: dict[str, Any], approvers: int) -> Any:
    visit_bank("before", payment["to"])
    approval = take_approval(tool, payment, approvers=approvers)
    visit_bank("after", payment["to"])
    return approval


agent.take_approval = take_slowly


@cache
def add_threads() -> None:
    """Each held payment takes a thread, and the default is a handful."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(200))


async def app(scope: Any, receive: Any, send: Any) -> None:
    add_threads()
    await agent.app(scope, receive, send)
