"""A LangGraph agent behind the relay."""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Any

from ag_ui.core import RunAgentInput
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, Send, interrupt

from agui_relay import RelayMiddleware, take_approval

RELAY_URL = os.environ.get("RELAY_URL", "http://127.0.0.1:8787")
BALANCES = {"checking": 120, "savings": 900}


class State(MessagesState):
    tools: list[dict[str, Any]]  # The app's frontend tools, put here by the adapter.
    currency: str
    budget: int


@tool
def get_balance(account: str) -> str:
    """Read an account's balance."""
    if account not in BALANCES:
        raise ValueError(f"No account is called {account}")
    return f"Balance: {BALANCES[account]}"


@tool
async def wait(seconds: int) -> str:
    """Wait before checking again."""
    await asyncio.sleep(seconds)
    return "Waited"


@tool
def set_budget(amount: int, runtime: ToolRuntime) -> Command:
    """Set the monthly budget."""
    result = f"Budget: {amount} {runtime.state.get('currency', 'USD')}"
    return Command(
        update={"budget": amount, "messages": [ToolMessage(result, tool_call_id=runtime.tool_call_id)]}
    )


@tool
def send_payment(to: str, amount: int, runtime: ToolRuntime) -> str:
    """Pay someone."""
    # What this returns is truthy even for a refusal, so only the relay's signature decides.
    interrupt({"message": f"Pay {amount} to {to}?", "toolCallId": runtime.tool_call_id})
    if not take_approval("send_payment", {"to": to, "amount": amount}, approvers=1 if amount > 10_000 else 0):
        return "Not approved"
    print(f"Paid {amount} to {to}", flush=True)
    return "Sent"


TOOLS = [get_balance, wait, set_budget, send_payment]
model = ChatOpenAI(model="gpt-4o")


async def chat(state: State) -> dict[str, Any]:
    prompt = [SystemMessage("Help with the user's bank accounts."), *state["messages"]]
    return {"messages": await model.bind_tools([*TOOLS, *state["tools"]]).ainvoke(prompt)}


def after_chat(state: State) -> list[Send] | str:
    """One task for each call: within a single task, one call's answer can reach another call."""
    names = {each.name for each in TOOLS}
    calls = [call for call in state["messages"][-1].tool_calls if call["name"] in names]
    task = {"__type": "tool_call_with_context", "state": state}
    return [Send("tools", {**task, "tool_call": call}) for call in calls] or END


builder = StateGraph(State)
builder.add_node("chat", chat)
builder.add_node("tools", ToolNode(TOOLS, handle_tool_errors=ValueError))
builder.add_edge(START, "chat")
builder.add_conditional_edges("chat", after_chat)
builder.add_edge("tools", "chat")


class StoppableAgent(LangGraphAgent):
    async def run(self, input: RunAgentInput) -> AsyncIterator[Any]:
        """On a hang-up Starlette cancels again and again, which keeps the graph from stopping its nodes."""
        events: asyncio.Queue[Any] = asyncio.Queue()

        async def work() -> None:
            async for event in LangGraphAgent.run(self, input):
                events.put_nowait(event)

        task = asyncio.create_task(work())
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            await task
        finally:
            task.cancel()


app = FastAPI()
app.add_middleware(
    RelayMiddleware, keys=f"{RELAY_URL}/.well-known/jwks.json", audience="agui-relay:agent:default"
)
add_langgraph_fastapi_endpoint(app, StoppableAgent(name="bank", graph=builder.compile(InMemorySaver())))
