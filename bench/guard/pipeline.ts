import { parseConfig } from "../../src/config/config.ts";
import { Filters } from "../../src/guard/filters.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { emptyLedger } from "../../src/protocol/ledger.ts";
import { RunPipeline } from "../../src/run/pipeline.ts";
import { encode } from "../../test/support/events.ts";
import { hmac, keyPair } from "../../test/support/tokens.ts";

const base = {
  auth: [{ issuer: "i", audience: "a", secret: hmac().secret }],
  signingKey: (await keyPair()).privateJwk,
};

export function agentWith(options = {}) {
  return parseConfig({ ...base, agents: { a: { url: "https://agent.example/", ...options } } }).agents.get("a");
}

const DEFAULT_AGENT = agentWith();
/** A fault of the relay's own must stop a measurement, not end its run quietly. */
const AUDITOR = {
  record() {},
  report() {},
  fault(_where, failure) {
    throw failure;
  },
};

/** The relay's own path from an agent's bytes to shown events, without the storage around it. */
export function openPipeline(agent = DEFAULT_AGENT) {
  const conversation = new Conversation();
  const shown = [];
  const writer = {
    conversation,
    remember: (event) => conversation.remember(event),
    show: (event) => shown.push(conversation.show(event)),
  };
  const filters = new Filters({
    agent,
    secrets: [],
    shown: () => conversation.shown.messages,
    onSurfaceRefusal() {},
  });
  const ids = { threadId: "t", runId: "r" };
  const run = new RunPipeline({
    writer,
    ledger: emptyLedger(),
    label: ids,
    seed: "seed",
    upstream: ids,
    agent,
    filters,
    forbiddenTools: [],
    servesMcpApp: false,
  });
  return {
    shown,
    transcript: conversation.shown,
    feed: (events) => run.feed(new TextEncoder().encode(encode(events)), 0),
    end: () => shown.push(run.close({ cause: "body", isEventStream: true }, AUDITOR).terminal),
  };
}

export function guard(events, agent) {
  const pipeline = openPipeline(agent);
  pipeline.feed(events);
  pipeline.end();
  return pipeline;
}

export function chunks(text, size) {
  return Array.from({ length: Math.ceil(text.length / size) }, (_, index) =>
    text.slice(index * size, (index + 1) * size),
  );
}
