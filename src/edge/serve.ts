import { type IRequest, IttyRouter } from "itty-router";
import type { Runtime } from "../../durable-objects/runtime.ts";
import { Auditor } from "../audit/auditor.ts";
import { RelayError } from "../base/errors.ts";
import type { AuditScope } from "../config/audit-record.ts";
import type { Caller } from "../config/caller.ts";
import { Misconfiguration } from "../config/misconfigured.ts";
import { authenticate } from "./authenticate.ts";
import { finishResponse } from "./cors.ts";
import { Exchange } from "./exchange.ts";
import { PUBLIC_ROUTES, ROUTES } from "./routes.ts";
import { ThreadRefusal } from "./services/session.ts";
import { redeemTicket } from "./tickets.ts";

type Arguments = [request: Request, runtime: Runtime, scope: AuditScope, auditor: Auditor];

const router = IttyRouter<IRequest, Arguments, Response>();
router.options("*", () => new Response(null, { status: 204 }));
for (const { method, path, handle } of PUBLIC_ROUTES) {
  router[method](path, (_match, _request, runtime) => handle(runtime));
  // Uptime monitors ask with HEAD.
  router.head(path, async (_match, _request, runtime) => new Response(null, await handle(runtime)));
}
for (const { method, path, handle, takesTicket, operatorScope } of ROUTES) {
  router[method](path, async ({ params }, request, runtime, scope, auditor) => {
    const given = takesTicket && new URL(request.url).searchParams.get("ticket");
    const ticket = given ? await redeemTicket(given, runtime.config) : undefined;
    const caller = ticket?.caller ?? (await authenticate(request, runtime.config, auditor));
    const exchange = new Exchange(request, params, runtime, caller, scope);
    if (ticket && (ticket.agent !== exchange.id("agent") || ticket.threadId !== exchange.id("thread"))) {
      throw new RelayError("forbidden", "The ticket is for another thread.");
    }
    requireRole(caller, operatorScope);
    if (caller.actsFor)
      auditor.record({ type: "operator", actsFor: caller.actsFor, route: `${method.toUpperCase()} ${path}` });
    return handle(exchange);
  });
}
// CopilotKit falls back to this when /copilotkit/info fails, and reports only this answer.
router.post("/copilotkit", async (_match, request, runtime, _scope, auditor) => {
  await authenticate(request, runtime.config, auditor);
  throw new RelayError(
    "not_found",
    "CopilotKit's single endpoint is not served. Set useSingleEndpoint={false}, and see what GET /copilotkit/info answers.",
  );
});
router.all("*", ({ method }) => {
  throw new RelayError("not_found", `There is no ${method} route here. Runs are posted to /v1/agents/<agent>.`);
});

/** Only an `auth` entry makes an operator, so a user's token gains nothing by an operator's scope. */
function requireRole({ actsFor, scopes }: Caller, operatorScope: string | undefined): void {
  if (operatorScope === undefined) {
    if (actsFor) throw new RelayError("forbidden", "This route is for users, and the token is an operator's.");
  } else if (!actsFor) {
    throw new RelayError("forbidden", "This route is for operators, whose auth entry has actsFor.");
  } else if (!scopes.includes(operatorScope)) {
    const details = { scopes: [operatorScope] };
    throw new RelayError("forbidden", `This route needs the scope ${operatorScope}.`, { details });
  }
}

export async function serve(
  request: Request,
  loadRuntime: () => Runtime,
  ctx: ExecutionContext,
): Promise<Response> {
  const scope: AuditScope = {};
  let runtime: Runtime;
  try {
    runtime = loadRuntime();
  } catch (error) {
    return refuseAll(request, error, new Auditor(undefined, ctx));
  }
  const auditor = new Auditor(runtime.config, runtime.background(ctx), scope);
  const response = await router
    // The router writes its findings onto the object that it is given.
    .fetch({ method: request.method, url: request.url }, request, runtime, scope, auditor)
    .catch((error: unknown) => (error instanceof ThreadRefusal ? error.response : auditor.refuse(error)));
  return finishResponse(response, request, runtime.config.origins);
}

/** The answer without a usable configuration. A preflight passes, or the page would see only a CORS error. */
function refuseAll(request: Request, error: unknown, auditor: Auditor): Response {
  const origins = error instanceof Misconfiguration ? error.origins : [];
  const isPreflight = request.method === "OPTIONS" && origins.includes(request.headers.get("Origin") ?? "");
  return finishResponse(
    isPreflight ? new Response(null, { status: 204 }) : auditor.refuse(error),
    request,
    origins,
  );
}
