// Runs in the folder where the package is installed, on that folder's React. It makes no request.
import { RelayAgent } from "agui-relay/client";
import { ApprovalDialog, ApprovalInbox, RunViewer, useRelay } from "agui-relay/react";
import { createElement, version } from "react";
import { renderToString } from "react-dom/server";
import renderer from "react-test-renderer";

const tool = { name: "send_payment", arguments: '{"amount":5}' };
const toolCalls = [{ id: "c", type: "function", function: tool }];
const agent = new RelayAgent({
  url: "https://relay.example/v1/agents/default",
  initialMessages: [{ id: "a", role: "assistant", content: "Paying.", toolCalls }],
  fetch: async () => Response.json({ interrupts: [], decisions: [] }),
});
agent.pendingInterrupts = [{ id: "i", reason: "tool_call", toolCallId: "c", metadata: { relay: { tool } } }];

function Chat({ Component }) {
  return createElement(Component, { relay: useRelay(agent, { follow: false }) });
}

console.log(version);
// These two need the DOM once they are mounted.
console.log(renderToString(createElement(Chat, { Component: ApprovalDialog })));
console.log(renderToString(createElement(ApprovalInbox, { inbox: { requests: [] } })));

globalThis.IS_REACT_ACT_ENVIRONMENT = true;
let root;
await renderer.act(async () => {
  root = renderer.create(createElement(Chat, { Component: RunViewer }));
});
await renderer.act(async () => agent.addMessage({ id: "b", role: "assistant", content: "Paid." }));
console.log(JSON.stringify(root.toJSON()));
await renderer.act(async () => root.unmount());
