import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../../examples/demo/listen.ts";
import { webhookSecret } from "../../../src/cli/keys.ts";
import { Answer } from "../agent.ts";
import { read, requireWhole } from "../client.ts";
import { number, table, verdict } from "../figures.ts";
import { metered } from "../meter.ts";

const TOKENS = 1000;
const PER_SECOND = 100;

async function unwatched(thread, answer) {
  thread.addQuestion();
  const { cursor } = await json((await thread.post(answer, { Prefer: "respond-async" })).response);
  while (answer.sent.length < TOKENS) await sleep(50);
  requireWhole(await read(await thread.events(`?cursor=${cursor}`)), answer);
}

/** The same short runs, each of which sends one `run.ended`. */
async function withWebhook(subjects) {
  let delivered = 0;
  const receiver = await listen((_, response) => {
    delivered++;
    response.end();
  });
  const relay = await subjects.relay({
    metered: true,
    webhooks: [{ url: receiver.url, secret: webhookSecret() }],
  });
  const thread = await relay.newThread();
  const shortRun = () =>
    metered(relay, async () => {
      delivered = 0;
      await thread.ask(Answer.of(1));
    });
  const used = {
    "One token, new thread, with a webhook": await shortRun(),
    "One token, existing thread, with a webhook": await shortRun(),
  };
  await receiver.close();
  if (delivered !== 1) throw new Error(`A run sent ${delivered} webhooks.`);
  return used;
}

export async function rows(subjects) {
  const relay = await subjects.relay({ metered: true });
  const thread = await relay.newThread();
  const first = await metered(relay, () => thread.ask(Answer.of(1)));
  const later = await metered(relay, () => thread.ask(Answer.of(1)));
  const watched = await metered(relay, () => thread.ask(Answer.of(TOKENS, PER_SECOND)));
  const away = await metered(relay, () => unwatched(thread, Answer.of(TOKENS, PER_SECOND)));
  const eagerRelay = await subjects.relay({ metered: true, agentOptions: { delivery: "eager" } });
  const eagerThread = await eagerRelay.newThread();
  await metered(eagerRelay, () => eagerThread.ask(Answer.of(1)));
  const eager = await metered(eagerRelay, () => eagerThread.ask(Answer.of(TOKENS, PER_SECOND)));
  const runs = {
    "One token, new thread": first,
    "One token, existing thread": later,
    ...(await withWebhook(subjects)),
    [`${number(TOKENS)} tokens at ${PER_SECOND} a second, watched`]: watched,
    "The same, eager": eager,
    "The same, unwatched, then read": away,
  };
  table(
    "What a run is billed for",
    ["Run", "Rows written", "Rows read", "Object requests"],
    Object.entries(runs).map(([name, used]) => [name, used.rowsWritten, used.rowsRead, used.objectRequests]),
  );
  const atMost = (measure, target, figure) => verdict(measure, target, number(figure), figure <= target);
  const perToken = ({ rowsWritten }) => (rowsWritten - later.rowsWritten) / TOKENS;
  return [
    atMost("Rows per token, watched", 0.22, perToken(watched)),
    atMost("Rows for a watched ten-second run, eager", 28, eager.rowsWritten),
    atMost("Rows per token, unwatched", 0.02, perToken(away)),
    atMost("Rows per run besides, existing thread", 25, later.rowsWritten),
    atMost("Rows per run besides, new thread", 25, first.rowsWritten),
  ];
}
