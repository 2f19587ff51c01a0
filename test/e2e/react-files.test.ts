import { randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { Files } from "../../src/client/sender/index.ts";
import { until } from "../support/client.ts";
import { mount, network } from "../support/hook.ts";
import { deployWithAgent, echo } from "../support/relay-agents.ts";

const PNG = Buffer.from("89504e470d0a1a0a", "hex");
const photo = (name, size = 200_000) => new File([PNG, randomBytes(size)], name, { type: "image/png" });
const base64 = async (file) => Buffer.from(await file.arrayBuffer()).toString("base64");
const isUpload = (url) => url.endsWith("/files");

/** A hook on a relay that takes pictures. `sent` has each request's URL and body, and `cut` says which are lost. */
async function open({ store = true, storage, ...options } = {}) {
  const attachments = { store, types: ["image/*"], maxBytes: 1_000_000 };
  const relay = await deployWithAgent(echo(), { AGENT_OPTIONS: { attachments } });
  const net = network(true);
  const page = { relay, net, sent: [], cut: () => false };
  async function watched(url, init) {
    if (init.body) page.sent.push({ url, body: init.body });
    if (page.cut(url, init)) throw new TypeError("fetch failed");
    return net.options.fetch(url, init);
  }
  const device = relay.device({ ...net.options, fetch: watched, ...options });
  const screen = await mount(device, { storage });
  await screen.shows({ threadStatus: "ready" });
  const uploads = () => page.sent.filter(({ url }) => isUpload(url)).map(({ body }) => body.name);
  const runs = () => page.sent.filter(({ url }) => !isUpload(url)).map(({ body }) => body.length);
  return Object.assign(page, { device, screen, uploads, runs });
}

describe("a message with files", () => {
  it("uploads each once, keeps every request small, and keeps its files through an edit", async () => {
    const { relay, screen, uploads, runs } = await open();
    const files = [photo("a.png"), photo("b.png")];
    expect(await screen.view.send("Which?", { files })).toBe(true);
    await screen.view.send("", { files: [photo("c.png")] });
    await screen.view.send("Thanks");
    await screen.view.edit(screen.view.messages[0].id, "Whose?");

    expect(uploads()).toEqual(["a.png", "b.png", "c.png"]);
    expect(Math.max(...runs())).toBeLessThan(2000);
    const parts = await Promise.all(
      files.map(async (file) => ({ source: { value: await base64(file) }, metadata: { filename: file.name } })),
    );
    expect(relay.inputs.at(-1).messages).toMatchObject([{ content: [{ text: "Whose?" }, ...parts] }]);
    const stages = screen.renders.map(({ queued }) => queued[0]?.uploads?.map(({ status }) => status).join());
    expect(stages).toEqual(expect.arrayContaining(["uploading,uploading", "uploaded,uploading"]));
  });

  it("that is written offline goes by itself, ahead of a later text", async () => {
    const { relay, net, screen } = await open({ maxAttempts: 1000 });
    net.isUp = false;
    const sending = screen.view.send("Look", { files: [photo("a.png")] });
    screen.view.send("Well?");
    await until(() => net.lost > 1);
    await screen.shows({ queued: [{ status: "sending", uploads: [{ progress: 0 }] }, { status: "sending" }] });
    net.isUp = true;
    await sending;
    expect(relay.inputs[0].messages).toMatchObject([{ content: [{ text: "Look" }, { type: "image" }] }]);
  });

  it("fails visibly if an upload does, and a retry sends only what is missing", async () => {
    const page = await open({ maxAttempts: 2 });
    const { relay, screen, uploads } = page;
    page.cut = (_, { body }) => body?.name === "b.png";
    expect(await screen.view.send("Look", { files: [photo("a.png"), photo("b.png")] })).toBe(true);
    const failed = { status: "failed", error: { code: "gave_up" } };
    await screen.shows({ messages: [], queued: [{ ...failed, uploads: [{ status: "uploaded" }, failed] }] });
    page.cut = () => false;
    expect(await screen.view.retry(screen.view.queued[0].id)).toBe(true);
    await screen.shows({ queued: [], error: undefined });
    expect(uploads()).toEqual(["a.png", "b.png", "b.png", "b.png"]);
    expect(relay.inputs.map(({ messages }) => messages[0].content.length)).toEqual([3]);
  });

  it("shows why each file was refused, and sends nothing", async () => {
    const { relay, screen } = await open();
    const files = [
      new File(["Hi"], "a.txt", { type: "text/plain" }),
      photo("b.png"),
      photo("c.png", 3_000_000),
    ];
    await screen.view.send("Look", { files });
    const uploads = [
      { error: { code: "invalid_input" } },
      { status: "uploaded" },
      { error: { code: "too_large" } },
    ];
    await screen.shows({ queued: [{ status: "failed", uploads }], error: { code: "invalid_input" } });
    expect(await screen.view.takeBack(screen.view.queued[0].id)).toBe("Look");
    await screen.shows({ queued: [], error: undefined });
    expect(relay.inputs).toEqual([]);
  });

  it("is never sent without its files after a reload", async () => {
    const items = new Map();
    const storage = { getItem: (key) => items.get(key), setItem: (key, text) => items.set(key, text) };
    const { relay, net, screen } = await open({ storage, maxAttempts: 1000 });
    net.isUp = false;
    const sending = screen.view.send("Look", { files: [photo("a.png")] });
    await until(() => net.lost > 0);
    screen.view.stop();
    await sending;
    const reloaded = await mount(relay.device(), { storage });
    await reloaded.shows({ queued: [{ content: "Look", status: "failed", error: { code: "files_lost" } }] });
    expect([await reloaded.view.retry(reloaded.view.queued[0].id), relay.inputs]).toEqual([false, []]);
  });

  it("fails visibly if a relay that stores no files drops all that it held", async () => {
    const { relay, screen } = await open({ store: false });
    await screen.view.send("", { files: [new File(["Hi"], "a.txt", { type: "text/plain" })] });
    const failed = { status: "failed", error: { message: expect.stringContaining("attachments.types") } };
    await screen.shows({ messages: [], queued: [failed] });
    expect(await screen.view.retry(screen.view.queued[0].id)).toBe(false);
    await screen.shows({ messages: [], queued: [failed] });
    expect(relay.inputs.flatMap(({ messages }) => messages)).toEqual([]);
  });

  it("goes inline, once, to a relay that stores no files, which names what it drops", async () => {
    const { relay, screen, uploads, runs } = await open({ store: false });
    const file = photo("a.png");
    await screen.view.send("Look", { files: [file, new File(["Hi"], "a.txt", { type: "text/plain" })] });
    const { id, content } = relay.inputs[0].messages[0];
    const source = { type: "data", value: await base64(file), mimeType: "image/png" };
    expect(content).toEqual([
      { type: "text", text: "Look" },
      { type: "image", source, metadata: { filename: "a.png" } },
    ]);
    await screen.shows({ dropped: [{ kind: "attachment", name: id }], messages: [{ content }, {}] });
    await screen.view.send("Thanks");
    expect([uploads(), runs()[1] < 2000]).toEqual([["a.png"], true]);
  });
});

it("an expired URL is renewed, and any other is left alone", async () => {
  const { device, screen } = await open();
  const file = photo("a.png");
  const progress = [];
  const { source } = await new Files(device).upload(file, { onProgress: (share) => progress.push(share) });
  expect([progress, source.value.startsWith(screen.view.origin)]).toEqual([[0, 1], true]);
  for (const url of [source.value, "https://other.example/a.png"])
    expect(await screen.view.renewUrl(url)).toBe(url);
  const expired = source.value.replace(/expires=\d+/, "expires=1000");
  expect((await fetch(expired)).ok).toBe(false);
  expect(await base64(await fetch(await screen.view.renewUrl(expired)))).toBe(await base64(file));
});
