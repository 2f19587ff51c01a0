import { withDeadline } from "../base/deadline.ts";
import {
  ASSERTION_HEADER,
  type AssertionClaims,
  RESUMABLE_HEADER,
  RUN_HEADER,
  THREAD_HEADER,
} from "../protocol/assertion.ts";
import { AssertionChecker, EXPIRED } from "./assertion.ts";
import { CUT_OFF, readCopy } from "./body.ts";
import { KeptRuns } from "./kept-runs.ts";
import { type RelayAgentOptions, settingsOf } from "./options.ts";
import { Refusal, refuse } from "./refusal.ts";
import { isPlainEventStream, serveResponse, withBody } from "./response.ts";
import { Run, runStorage, userOf } from "./runs.ts";

const OFF_BY_DEFAULT =
  "Runs cannot be rejoined, since this is a serverless function, a Worker or one of a cluster. Set resumable to true if the relay's next request reaches this same instance, as in a Durable Object, or to false to silence this.";
const REJOINED_HEADERS = {
  "Content-Type": "text/event-stream",
  "Cache-Control": "no-store, no-transform",
  "X-Accel-Buffering": "no",
  [RESUMABLE_HEADER]: "true",
};

/**
 * Lets only the relay call a fetch handler, gives its tools `takeApproval` and `caller`, and keeps its runs for
 * the relay to rejoin. The handler gets the request, unread, and any further arguments; the request's signal
 * aborts when the run is stopped. Route GET and DELETE to it as well as POST. On Node, use `agui-relay/agent/node`.
 *
 * @example
 * export default {
 *   fetch: relayAgent(handler, {
 *     keys: "https://relay.example/.well-known/jwks.json",
 *     audience: "agui-relay:agent:default",
 *   }),
 * };
 */
export function relayAgent<Incoming extends Request, Rest extends unknown[]>(
  handler: (request: Incoming, ...rest: Rest) => Response | Promise<Response>,
  options: RelayAgentOptions,
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  // A runtime without it should fail at start-up, and not on its first user.
  runStorage();
  const settings = settingsOf(options);
  const { maxBodyBytes, heartbeatSeconds, publicPaths, resumable, log } = settings;
  const checker = new AssertionChecker(options);
  const keptRuns = new KeptRuns(settings);
  let mustSayWhy = options.resumable === undefined && !resumable;

  async function admit(request: Request): Promise<AssertionClaims> {
    const signed = await checker.checkHeader(request.headers.get(ASSERTION_HEADER));
    const expired = (): Error => new Refusal(EXPIRED);
    const body = await withDeadline(readCopy(request, maxBodyBytes), signed.secondsLeft() * 1000, expired);
    await checker.checkBody(signed, body);
    const thread = { user: userOf(signed.claims), threadId: signed.claims.thread };
    if (!request.signal.aborted) keptRuns.stopEarlier(thread);
    await keptRuns.unwound(thread);
    if (request.signal.aborted) throw new Refusal(CUT_OFF);
    return signed.claims;
  }

  async function start(request: Incoming, rest: Rest, run: Run): Promise<Response> {
    const hangUp = request.signal;
    const abort = new AbortController();
    // Another may have started while this one waited.
    keptRuns.stopEarlier(run);
    // A relay that does not send this header cancels a run by hanging up.
    const canRejoin = request.headers.has(THREAD_HEADER);
    if (canRejoin && mustSayWhy) {
      mustSayWhy = false;
      log(OFF_BY_DEFAULT);
    }
    const kept = resumable && canRejoin ? keptRuns.add(run, abort) : undefined;
    const stop = (): void => {
      run.end();
      abort.abort();
    };
    hangUp.addEventListener("abort", stop);
    try {
      const answer = await run.enter(() =>
        handler(kept ? withSignal(request, abort.signal) : request, ...rest),
      );
      if (kept && !abort.signal.aborted && answer.ok && answer.body && isPlainEventStream(answer.headers)) {
        hangUp.removeEventListener("abort", stop);
        const response = withBody(answer, kept.start(answer.body, hangUp));
        response.headers.set(RESUMABLE_HEADER, "true");
        response.headers.delete("Content-Length");
        return response;
      }
      if (kept) keptRuns.forget(kept);
      if (abort.signal.aborted) {
        // A server may drop the answer to a closed request unread, which would leave its producer running.
        await answer.body?.cancel();
        return new Response(null, answer);
      }
      return serveResponse(answer, run, heartbeatSeconds, stop);
    } catch (error) {
      run.end();
      if (kept) keptRuns.forget(kept);
      throw error;
    }
  }

  async function rejoinOrStop({ method, headers, signal }: Request, runId: string): Promise<Response> {
    const claims = await checker.checkRejoin(headers.get(ASSERTION_HEADER), method, runId);
    const kept = keptRuns.find(claims);
    if (!kept) throw new Refusal("This process has no such run.", "run_not_found");
    if (method === "DELETE") {
      kept.stop();
      return new Response(null, { status: 204 });
    }
    const lastId = headers.get("Last-Event-ID") ?? "0";
    if (!/^\d+$/.test(lastId))
      throw new Refusal("Last-Event-ID must be a whole number.", "invalid_last_event_id");
    if (signal.aborted) throw new Refusal(CUT_OFF);
    const frames = kept.follow(Number(lastId), signal);
    if (frames) return new Response(frames, { headers: REJOINED_HEADERS });
    throw new Refusal(
      "Those frames were dropped for maxRunBytes or maxTotalBytes, or never sent.",
      "frames_gone",
    );
  }

  return async (request, ...rest) => {
    if (publicPaths.includes(new URL(request.url).pathname)) return handler(request, ...rest);
    const runId = request.headers.get(RUN_HEADER);
    if (runId !== null && (request.method === "GET" || request.method === "DELETE"))
      return rejoinOrStop(request, runId).catch((error) => refuse(checker.explain(error), log));
    const claims = await admit(request).catch((error) => checker.explain(error));
    return claims instanceof Refusal ? refuse(claims, log) : start(request, rest, new Run(claims, log));
  };
}

/** The request with another signal. A copy is better, as `fetch(request)` ignores the property. */
function withSignal<Incoming extends Request>(request: Incoming, signal: AbortSignal): Incoming {
  // A framework's own subclass cannot be copied.
  const isPlain = Object.getPrototypeOf(request) === Request.prototype;
  const copy = isPlain ? new Request(request, { signal }) : undefined;
  const isAlike = (other: unknown): other is Incoming => other instanceof request.constructor;
  // Routers put such things as `params` on a request.
  const result = isAlike(copy) ? Object.assign(copy, Object.fromEntries(Object.entries(request))) : request;
  // On Node a copy's own signal stops following once the copy is collected, so it gets the property too.
  return Object.defineProperty(result, "signal", { value: signal, configurable: true });
}
