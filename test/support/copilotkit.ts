import { Stream } from "./client.ts";

export const COPILOT = "/copilotkit/agent/default";

export const post = (client, route, input = {}, headers = {}) =>
  client.request("POST", `${COPILOT}/${route}`, {
    body: { threadId: "t", runId: crypto.randomUUID(), messages: [], ...input },
    headers,
  });

/** The whole answer to a run or a connect. */
export const read = async (...request) => (await Stream.of(post(...request))).end();
