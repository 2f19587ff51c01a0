import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { ARGUMENTS, ASK, resolve } from "../support/approvals.ts";
import { until } from "../support/client.ts";
import { countCalls } from "../support/counting.ts";
import { call, interrupted, run, say, started, user } from "../support/events.ts";
import { ownerObject, startRelay, threadObject } from "../support/relay.ts";
import { sse } from "../support/scripted-agent.ts";

/** A relay with no optional feature, and meters on the tables that its objects write and on its requests. */
async function bareRelay() {
  const relay = await startRelay({ bindings: { TENANTS: undefined } });
  const sql = await runInDurableObject(env.OWNERS.getByName("meter"), (_, { storage }) =>
    Object.getPrototypeOf(storage.sql),
  );
  const written = {};
  countCalls(sql, "exec", ([query], { rowsWritten }) => {
    const table = /(?:INTO|UPDATE|DELETE FROM) (\w+)/.exec(query)?.[1];
    if (table && rowsWritten > 0) written[table] = (written[table] ?? 0) + rowsWritten;
    return 0;
  });
  const owner = await ownerObject(relay.client);
  const settled = () => until(async () => (await owner.sql("SELECT run FROM threads"))[0].run === null);
  async function rowsOf(work) {
    for (const table of Object.keys(written)) delete written[table];
    await work();
    await settled();
    return { ...written };
  }
  return { ...relay, rowsOf, subrequests: countCalls(globalThis, "fetch", () => 1) };
}

it("a run writes these rows, and with webhooks, receipts and traces off, nothing for them", async () => {
  const { agent, client, rowsOf, subrequests } = await bareRelay();
  const traced = { traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01` };
  const rowsOfRun = async (events, input) => {
    agent.respond((asked) => sse(events, asked));
    const { log: _batches, ...rows } = await rowsOf(() => client.run(input, traced));
    return rows;
  };
  await rowsOfRun(run(say("a1", "Hello.")), { messages: [user("u1")] });
  // The state twice and the checkpoint; the record; the reservation, its index and its release; the start's time.
  const rows = { documents: 3, runs: 1, threads: 3, counters: 1 };

  expect(await rowsOfRun(run(say("a2", "Hello.")), { messages: [user("u2")] })).toEqual(rows);
  const question = [started(), call("c", "pay", ARGUMENTS), interrupted(ASK)];
  expect(await rowsOfRun(question, { messages: [user("u3")] })).toEqual(rows);
  expect(await rowsOfRun(run(say("a3", "Paid.")), resolve(true))).toEqual(rows);
  const tables = await (await threadObject(client)).tables();
  expect(tables.map(({ name }) => name).sort()).toEqual(["documents", "format", "log", "runs"]);
  expect([agent.requests.length, subrequests.take()]).toEqual([4, 0]);
});
