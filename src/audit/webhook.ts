// One attempt to deliver an event, by https://www.standardwebhooks.com.
import { hmac } from "../base/digest.ts";
import type { RelayEvent } from "../config/events.ts";
import type { Limits } from "../config/limits.ts";
import type { Webhook } from "../config/webhooks.ts";
import { postOnce } from "./post.ts";

const GONE = 410;

export interface DeliveryFailure {
  why: string;
  /** How long the receiver asked to be left alone. */
  retryAfterMs?: number | undefined;
  /** The receiver says that trying again is no use. */
  isFinal?: boolean;
}

/** Undefined if it was delivered. */
export async function sendWebhook(
  { url, secret }: Webhook,
  event: RelayEvent,
  limits: Limits,
): Promise<DeliveryFailure | undefined> {
  const body = JSON.stringify(event);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const headers = {
    "Content-Type": "application/json",
    "User-Agent": "agui-relay",
    "webhook-id": event.id,
    "webhook-timestamp": timestamp,
    "webhook-signature": secret.map((key) => `v1,${hmac(key, `${event.id}.${timestamp}.${body}`)}`).join(" "),
  };
  const failure = await postOnce(url, { headers, body }, limits);
  if (!failure?.response) return failure;
  const { why, response } = failure;
  return {
    why,
    retryAfterMs: retryAfterMs(response.headers.get("Retry-After") ?? ""),
    isFinal: response.status === GONE,
  };
}

/** The header has seconds or a date. */
function retryAfterMs(value: string): number | undefined {
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return ms > 0 ? ms : undefined;
}
