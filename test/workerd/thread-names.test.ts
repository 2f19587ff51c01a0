import { describe, expect, it } from "vitest";
import { user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const FAMILY = "👨‍👩‍👧";
const photo = (metadata) => ({
  type: "image",
  source: { type: "url", value: "https://files.example/a.png", mimeType: "image/png" },
  metadata,
});

async function naming(agent = {}) {
  const attachments = { types: ["image/png"], hosts: ["files.example"] };
  const { client } = await startRelay({ agent: { nameThreads: true, attachments, ...agent } });
  const thread = async () => (await client.json("GET", `${client.agentPath}/threads`)).threads[0];
  return {
    name: async () => (await thread()).name,
    rename: (name) => client.json("PATCH", client.threadPath(), { name }),
    say: (id, content, relay) => client.run({ messages: [user(id, content)], forwardedProps: { relay } }),
  };
}

describe("a thread is named after its first message", () => {
  it.each([
    ["tabs and lines", "\n  Pay\tthe\r\n\r\nrent\u0000 ", "Pay the rent"],
    ["60 characters", "a".repeat(60), "a".repeat(60)],
    ["an emoji at the cut", `${"a".repeat(59)}${FAMILY}${FAMILY}`, `${"a".repeat(59)}${FAMILY}…`],
    ["long graphemes", FAMILY.repeat(60), `${FAMILY.repeat(31)}…`],
    ["a reversal and half an emoji", "a\u202eb\ud83d", "ab"],
    ["SQL and markup", "'); DROP TABLE threads; -- <b>", "'); DROP TABLE threads; -- <b>"],
    ["a photo with text", [photo({ filename: "a.png" }), { type: "text", text: "Whose?" }], "Whose?"],
    ["only a photo", [photo({ filename: "the\tbill.png" })], "the bill.png"],
    ["only a photo with no name", [photo()], "Image"],
  ])("with %s", async (_, content, expected) => {
    const { say, name, rename } = await naming();
    await say("u1", content);
    await say("u2", "Later");
    expect(await name()).toBe(expected);
    // An app can send the name back as it is.
    expect(await rename(expected)).toMatchObject({ name: expected });
  });

  it("or its first that is not blank, and again when that is edited", async () => {
    const { say, name } = await naming();
    await say("u1", " ");
    expect(await name()).toBeNull();
    await say("u2", "My PIN is 1234");
    expect(await name()).toBe("My PIN is 1234");
    await say("u2", "I lost my PIN", { rewindTo: "u2" });
    expect(await name()).toBe("I lost my PIN");
  });

  it.each(["Mine", null])("until its user names it %j", async (own) => {
    const { say, name, rename } = await naming();
    await say("u1", "One");
    await rename(own);
    await say("u2", "Two");
    await say("u1", "Uno", { rewindTo: "u1" });
    expect(await name()).toBe(own);
  });

  it("as the guard left it", async () => {
    const { say, name } = await naming({ guard: { input: { rules: ["cards"], action: "redact" } } });
    await say("u1", `My card is 4111 ${"1111 ".repeat(3)}and it is lost`);
    expect(await name()).toMatch(/^My card is \D+ and it is lost$/);
  });

  it("only with nameThreads", async () => {
    const { say, name } = await naming({ nameThreads: undefined });
    await say("u1", "One");
    expect(await name()).toBeNull();
  });
});
