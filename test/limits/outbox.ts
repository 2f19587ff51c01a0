import { answer, company } from "../support/approvers.ts";
import { until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { drained, failed, outboxOf, Receiver, silentReceiver, status } from "../support/receiver.ts";
import { startRelay, tenantObject, threadObject } from "../support/relay.ts";
import { citing } from "./cases.ts";
import { happens, waitCase } from "./wait-case.ts";

/** From noon, it ends at midnight, when a day's receipts are deleted. */
const RETENTION_MS = 1.5 * 86_400_000;

export const OUTBOX_CASES = [
  waitCase(
    {
      limit: "deliveryMs",
      of: "a receiver's answer",
      within: { left: [] },
      beyond: { left: [{ failures: 1 }] },
    },
    async ({ start, pass, settle }) => {
      const receiver = silentReceiver();
      const { client } = await start({ webhooks: [receiver.for()] });
      await client.run();
      const thread = await threadObject(client);
      await until(() => receiver.attempts[0]);
      pass();
      await settle(async () => (await outboxOf(thread))[0].failures > 0);
      receiver.respond = status(200);
      await until(async () => (await outboxOf(thread))[0]?.failures !== 0);
      return { left: await outboxOf(thread) };
    },
  ),
  {
    limit: "outboxEntries",
    of: "events that one receiver has yet to take",
    last: 3,
    async attempt(size) {
      await stopClock();
      const webhooks = [new Receiver(status(503)).for()];
      const { client, audit } = await startRelay({ webhooks, limits: { outboxEntries: 3 } });
      for (let count = 0; count < size; count++) await client.run();
      const { length: kept } = await failed(await threadObject(client));
      return { kept, alerts: audit.filter(({ type }) => type === "alert") };
    },
    within: { kept: 3, alerts: [] },
    beyond: { kept: 3, alerts: [{ alert: "delivery_abandoned", reason: citing("outboxEntries", 3) }] },
  },
  waitCase({ ...happens("receiptRetentionMs", "a receipt"), ms: RETENTION_MS }, async ({ clock, pass }) => {
    const { client, receipts } = await company({ limits: { receiptRetentionMs: RETENTION_MS } });
    await answer(client);
    await drained(await threadObject(client));
    pass();
    await clock.ring(tenantObject(client));
    return { happened: (await receipts()).length === 0 };
  }),
];
