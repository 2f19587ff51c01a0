import { citeLimit, type Limits } from "../config/limits.ts";

export interface PostFailure {
  why: string;
  /** Without its body. Absent if the receiver did not answer. */
  response?: Response;
}

/** One attempt to post to a webhook or a collector. Undefined if it answered with a 2xx. */
export async function postOnce(
  url: string,
  request: Pick<RequestInit, "headers" | "body">,
  limits: Limits,
): Promise<PostFailure | undefined> {
  const signal = AbortSignal.timeout(limits.deliveryMs);
  // A redirect would let the receiver choose where the relay posts, and where its headers go.
  const response = await fetch(url, { ...request, method: "POST", redirect: "manual", signal }).catch(() => {});
  if (!response)
    return {
      why: signal.aborted
        ? `No answer came within ${citeLimit(limits, "deliveryMs")}.`
        : "It could not be reached.",
    };
  response.body?.cancel().catch(() => {});
  return response.ok ? undefined : { why: `It answered with HTTP ${response.status}.`, response };
}
