import { CopilotKitCore } from "@copilotkit/core";
import { vi } from "vitest";
import { until } from "../../support/client.ts";
import { deploy, httpAgent } from "../../support/deployment.ts";
import { delta, open, started } from "../../support/events.ts";

// CopilotKit asks for `/info` only in a browser.
vi.stubGlobal("window", {});

const AGENT_OPTIONS = {
  tools: [{ name: "set_theme", description: "Sets the theme." }],
  state: { writable: ["draft"] },
  approvals: [{ tool: "send_payment" }],
};

/** The bundle, in front of an agent that plays queued answers. */
export async function setUp(limits = {}, agentOptions = {}) {
  const answers = [];
  const upstream = await httpAgent((_input, send, response) => answers.shift()(send, response));
  const relay = await deploy(() => ({
    AGENT_URL: upstream.url,
    AGENT_OPTIONS: JSON.stringify({ ...AGENT_OPTIONS, ...agentOptions }),
    LIMITS: JSON.stringify(limits),
  }));
  const client = await relay.login();
  const reply = (...events) =>
    answers.push((send, response) => {
      send(...events);
      response.end();
    });
  const hold = () => new Promise((resolve) => answers.push((send, response) => resolve({ send, response })));
  const openPage = (options, url = relay.url) => loadPage(`${url}/copilotkit`, client.token, options);
  return { inputs: upstream.inputs, relay, client, reply, hold, openPage };
}

/** What a browser tab holds. */
async function loadPage(runtimeUrl, token, { threadId = "t", ...options } = {}) {
  const core = new CopilotKitCore({ runtimeUrl, headers: { Authorization: `Bearer ${token}` }, ...options });
  const errors = [];
  core.subscribe({ onError: ({ error }) => errors.push(error) });
  const agent = await until(() => core.runtimeConnectionStatus === "connected" && core.getAgent("default"));
  agent.threadId = threadId;
  return {
    core,
    agent,
    errors,
    lines: () => agent.messages.map(({ content, toolCalls }) => content || toolCalls?.[0].function.name),
    connect: () => core.connectAgent({ agent }),
    send(content) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return core.runAgent({ agent });
    },
  };
}

/** Starts a run and leaves it in the middle of its answer. */
export async function halfAnswer(page, hold) {
  const holding = hold();
  const running = page.send("Tell me a story");
  const answer = await holding;
  answer.send(started(), open("m"), delta("m", "Once upon a time. "));
  await until(() => page.lines()[1]);
  return { ...answer, running };
}
