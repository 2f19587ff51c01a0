import { describe, expect, it } from "vitest";
import { refusal } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { run, state } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

describe("state", () => {
  const schema = {
    type: "object",
    properties: { draft: { type: "object", properties: { title: { type: "string", maxLength: 10 } } } },
    additionalProperties: { type: "array" },
  };
  const options = { agent: { state: { writable: ["draft", "list"], schema }, limits: { stateChars: 1000 } } };

  async function withState(initial) {
    const relay = await startRelay(options);
    relay.agent.reply(run(state(initial)));
    await relay.client.run();
    return { ...relay, shown: (await relay.client.thread()).state };
  }

  it("takes changed writable keys, names the rest, and deletes nothing", async () => {
    const { agent, client } = await withState({ balance: 1, list: [1], draft: {} });
    const stream = await client.run({ state: { balance: 9, draft: { title: "New" } } });
    const expected = { balance: 1, list: [1], draft: { title: "New" } };
    expect([agent.input.state, stream.events[1].snapshot]).toEqual([expected, expected]);
    expect(stream.dropped).toMatchObject([{ kind: "state", name: "balance" }]);
  });

  it("is refused if it breaks the schema or the size limit, with an alert", async () => {
    const { client, alerts } = await withState({});
    expect(await refusal(client.post({ state: { draft: { title: "Far too long a title" } } }))).toMatchObject({
      status: 400,
      code: "invalid_state",
      message: expect.stringContaining("/draft/title"),
    });
    expect(await refusal(client.post({ state: { list: ["x".repeat(1000)] } }))).toMatchObject({
      status: 413,
      code: "too_large",
    });
    expect([alerts(), (await client.thread()).state]).toEqual([["schema_failure", "oversized_state"], {}]);
  });

  it("keeps the original behind an echoed placeholder, in its own place only", async () => {
    const key = fakeKey();
    const { agent, client, shown } = await withState({
      draft: { title: "a", password: "hunter2", [key]: 1 },
      list: [{ key }, "b"],
    });
    const { password } = shown.draft;
    await client.run({
      state: { draft: { ...shown.draft, title: "b", stolen: password }, list: ["c", "b", shown.list[0]] },
    });

    expect(agent.input.state).toEqual({
      draft: { title: "b", password: "hunter2", [key]: 1, stolen: password },
      list: ["c", "b", { key }],
    });
    const edited = { list: ["c", "b", { key: `see ${shown.list[0].key}` }] };
    expect(await refusal(client.post({ state: edited }))).toMatchObject({
      code: "invalid_state",
      message: expect.stringContaining("placeholder"),
    });
  });
});
