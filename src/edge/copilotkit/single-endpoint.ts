import { type IRequest, IttyRouter } from "itty-router";
import { z } from "zod";
import type { MemoryClaim } from "../../../durable-objects/memory-budget.ts";
import { parseRunInput } from "../../admission/input.ts";
import { quote, RelayError } from "../../base/errors.ts";
import { member } from "../../base/json.ts";
import { parseBody } from "../body.ts";
import { Exchange } from "../exchange.ts";
import type { Route } from "../routes.ts";
import { readWrappedRun, withBodyClaim } from "../run-body.ts";
import { requireAgent } from "../services/session.ts";
import { requireId } from "./fields.ts";
import { startRun } from "./run.ts";
import { SUGGEST_TOOL } from "./suggestion-prompt.ts";

const envelopeSchema = z.object({
  method: z.string(),
  params: z.record(z.string(), z.unknown()).default({}),
  body: z.unknown().optional(),
});

const resourceSchema = z.object({
  path: z.string().refine(isThreadsPath, "only /threads is served"),
  httpMethod: z.enum(["GET", "POST", "PATCH", "DELETE"]),
});

/** Serves CopilotKit's single endpoint, where `{method, params, body}` stands for a request to one of `routes`. */
export function singleEndpoint(routes: readonly Route<Exchange>[]): Route<Exchange>["handle"] {
  const router = IttyRouter<IRequest, [request: Request, outer: Exchange], Response | undefined>();
  for (const { method, path, handle } of routes) {
    router[method](path, ({ params }, request, { runtime, caller, audit }) =>
      handle(new Exchange(request, params, runtime, caller, audit)),
    );
  }
  return (exchange) => withBodyClaim(exchange, (claim) => dispatch(exchange, claim));

  async function dispatch(exchange: Exchange, claim: MemoryClaim): Promise<Response> {
    const { request } = exchange;
    const envelope = parseBody("request", envelopeSchema, await readWrappedRun(exchange, claim));
    // A run's body may be megabytes, so it is not written out and read again.
    if (envelope.method === "agent/run" && !asksForSuggestions(envelope.body)) {
      const agent = requireAgent(exchange, requireId("params.agentId", envelope.params.agentId));
      return startRun(exchange, agent, parseRunInput(envelope.body));
    }
    const { method, path } = targetOf(envelope);
    const url = new URL(`/copilotkit${path}`, request.url).href;
    const headers = new Headers(request.headers);
    headers.delete("Content-Length");
    const body = method === "GET" ? undefined : JSON.stringify(envelope.body);
    const response = await router.fetch({ method, url }, new Request(url, { method, headers, body }), exchange);
    if (!response) throw new RelayError("not_found", `There is no resource ${method} ${quote(path)}.`);
    return response;
  }
}

function targetOf({ method, params }: z.output<typeof envelopeSchema>): { method: string; path: string } {
  const id = (name: string): string => encodeURIComponent(requireId(`params.${name}`, params[name]));
  const toAgent = (action: string) => ({ method: "POST", path: `/agent/${id("agentId")}/${action}` });
  switch (method) {
    case "info":
      return { method: "GET", path: "/info" };
    case "agent/run":
      // Over this transport CopilotKit asks for suggestions in a run, which would leave a thread behind each time.
      return toAgent("suggest");
    case "agent/connect":
      return toAgent("connect");
    case "agent/stop":
      return toAgent(`stop/${id("threadId")}`);
    case "resource/request": {
      const { httpMethod, path } = parseBody("resource", resourceSchema, params);
      return { method: httpMethod, path };
    }
    default:
      throw new RelayError(
        "not_found",
        `The method ${quote(method)} is not served. Use info, agent/run, agent/connect, agent/stop or resource/request.`,
      );
  }
}

function asksForSuggestions(input: unknown): boolean {
  const toolChoice = member(member(input, "forwardedProps"), "toolChoice");
  return member(member(toolChoice, "function"), "name") === SUGGEST_TOOL.name;
}

/** Judged as the router will see it, with any `..` resolved. */
function isThreadsPath(path: string): boolean {
  return /^\/root\/threads(?:\/|$)/.test(new URL(`https://relay.invalid/root${path}`).pathname);
}
