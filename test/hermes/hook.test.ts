import { once } from "node:events";
import { beforeAll, describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { deploy, httpAgent } from "../support/deployment.ts";
import {
  call,
  close,
  delta,
  finished,
  interrupted,
  open,
  result,
  run,
  say,
  started,
} from "../support/events.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { buildApp } from "./build.ts";
import { startPhone } from "./phone.ts";

const PHOTO = {
  mimeType: "image/png",
  bytes: Buffer.from("\x89PNG\r\n\x1a\n".padEnd(30_000, "\xfe\0"), "latin1"),
};
const SEND_PHOTO = `void fetch("file:///photo.png")
  .then(function (response) { return response.blob() })
  .then(function (blob) { return chat.send("What is this?", { files: [new File([blob], "photo.png", { type: blob.type })] }) })`.replaceAll(
  "\n",
  "",
);

let app = "";
beforeAll(async () => {
  app = await buildApp();
});

async function setUp(attachments) {
  const turns = [];
  const agent = await httpAgent((_input, send, response) => turns.shift()({ send, response }));
  const relay = await deploy(() => ({
    EDITION: "2",
    AGENT_URL: agent.url,
    AGENT_OPTIONS: { approvals: [{ tool: "pay" }], attachments: { types: ["image/*"], ...attachments } },
  }));
  const client = await relay.login();
  const dooms = [];
  const network = await faultyProxy(relay.url, () => dooms.shift());
  const options = { url: network.url + client.agentPath, token: client.token, threadId: "a/ü 1" };
  return {
    agent,
    network,
    dooms,
    hold: () => new Promise((resolve) => turns.push(resolve)),
    reply: (...events) =>
      turns.push(({ send, response }) => {
        send(...events);
        response.end();
      }),
    async launch() {
      const phone = startPhone(app, options, { "file:///photo.png": PHOTO });
      await phone.shows({ threadStatus: "ready" });
      return phone;
    },
  };
}

const saying = (...contents) => contents.map((content) => ({ content }));

describe("the hook, in Hermes with React Native's globals", () => {
  it("streams a turn through a cut, stops another, and approves a payment after a restart", async () => {
    const { agent, network, hold, reply, launch } = await setUp();
    let phone = await launch();
    const absent = ["TextDecoder", "TextEncoder", "ReadableStream", "crypto", "btoa", "document", "location"];
    phone.run(
      `console.log(${JSON.stringify(absent)}.filter(function (name) { return !(name in globalThis) }))`,
    );
    await until(() => phone.logs.length > 0);
    expect(phone.logs.splice(0)).toEqual([absent.join()]);

    let turn = hold();
    phone.run(`void chat.send("Hello")`);
    const story = await turn;
    story.send(started(), open("a"), delta("a", "Grüße 👋. "));
    await phone.shows({ text: "Grüße 👋. ", isRunning: true });
    network.cutAll();
    story.send(delta("a", "The end"), close("a"), finished());
    story.response.end();
    await phone.shows({
      messages: saying("Hello", "Grüße 👋. The end"),
      isRunning: false,
      threads: [{ threadId: "a/ü 1", name: "Hello" }],
    });
    expect(phone.renders.map(({ connection }) => connection.state)).toContain("reconnecting");

    turn = hold();
    phone.run(`void chat.send("More")`);
    const endless = await turn;
    endless.send(started(), open("b"), delta("b", "And then. "));
    await phone.shows({ text: "And then. " });
    phone.run("void chat.stop()");
    await once(endless.response, "close");
    await phone.shows({ runs: [{ status: "completed" }, { status: "cancelled" }], isRunning: false });

    reply(
      started(),
      call("c", "pay", '{"eur":40}'),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    );
    phone.run(`void chat.send("Pay Ada")`);
    await phone.shows({ interrupts: [{ toolCallId: "c" }] });
    expect(phone.renders.filter(({ error }) => error)).toEqual([]);
    phone.kill();

    phone = await launch();
    await phone.shows({ interrupts: [{ toolCallId: "c" }], toolCalls: [{ outcome: "waiting" }] });
    reply(run(result("c", "paid"), say("d", "Sent.")));
    phone.run("void chat.approve(chat.interrupts[0].id)");
    await phone.shows({
      interrupts: [],
      toolCalls: [{ outcome: "succeeded", result: { content: "paid" } }],
      isRunning: false,
    });
    expect(agent.inputs.map(({ resume }) => resume?.[0].payload)).toEqual([
      undefined,
      undefined,
      undefined,
      { approved: true },
    ]);
    expect(phone.renders.filter(({ error }) => error)).toEqual([]);
  });

  it.each([true, false])("sends a photo through a cut, where attachments.store is %j", async (store) => {
    const { agent, network, dooms, reply, launch } = await setUp({ store });
    const phone = await launch();
    dooms.push(...Array(4).fill({ fault: "reset", direction: "up", afterBytes: 20_000 }));
    network.cutAll();
    reply(run(say("a", "A photo.")));
    phone.run(SEND_PHOTO);
    const part = {
      type: "image",
      source: { type: store ? "url" : "data" },
      metadata: { filename: "photo.png" },
    };
    await phone.shows({ messages: saying([{ text: "What is this?" }, part], "A photo."), queued: [] });
    expect(agent.inputs.map(({ messages }) => messages[0].content[1].source.value)).toEqual([
      PHOTO.bytes.toString("base64"),
    ]);
    expect(network.faults.reset).toBeGreaterThan(0);
    expect(phone.renders.map(({ queued }) => queued[0]?.uploads?.[0].progress)).toContain(0.5);
  });
});
