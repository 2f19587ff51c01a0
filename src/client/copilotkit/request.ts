import type { RunAgentInput } from "@ag-ui/core";

/** A request of CopilotKit's, whichever of its two transports it uses. */
export interface RuntimeRequest {
  /** `run`, `connect`, `stop`, or something that is left alone. */
  action: string | undefined;
  input: Partial<RunAgentInput>;
  /** The URL and body of a connect to the same thread. */
  connect(cursor: string | undefined): [url: string, body: string];
}

export function readRequest(url: string, { body }: RequestInit): RuntimeRequest {
  const sent = typeof body === "string" ? JSON.parse(body) : {};
  const isEnvelope = typeof sent.method === "string";
  const input: Partial<RunAgentInput> = (isEnvelope ? sent.body : sent) ?? {};
  const named = isEnvelope
    ? /^agent\/(\w+)$/.exec(sent.method)
    : /\/agent\/[^/]+\/(\w+)(?:\/[^/]+)?$/.exec(url);
  // Suggestions belong to no thread, so there is nothing to go back to.
  const isSuggestion = input.forwardedProps?.toolChoice?.function?.name === "copilotkitSuggest";
  return {
    action: isSuggestion ? undefined : named?.[1],
    input,
    connect(cursor) {
      const { threadId, tools, context } = input;
      const connect = { threadId, tools, context, cursor };
      return isEnvelope
        ? [url, JSON.stringify({ ...sent, method: "agent/connect", body: connect })]
        : [url.replace(/\w+$/, "connect"), JSON.stringify(connect)];
    },
  };
}
