import { type IRequest, IttyRouter } from "itty-router";
import type { Runtime } from "../../durable-objects/runtime.ts";
import { Auditor } from "../audit/auditor.ts";
import { RelayError } from "../base/errors.ts";
import { type AuditScope, scopeOf } from "../config/audit-record.ts";
import { Misconfiguration } from "../config/misconfigured.ts";
import { authenticate } from "./authenticate.ts";
import { finishResponse } from "./cors.ts";
import { Exchange } from "./exchange.ts";
import { callerFor } from "./roles.ts";
import { PUBLIC_ROUTES, ROUTES } from "./routes.ts";
import { ThreadRefusal } from "./services/session.ts";
import { redeemTicket } from "./tickets.ts";

type Arguments = [request: Request, runtime: Runtime, scope: AuditScope, auditor: Auditor];

const router = IttyRouter<IRequest, Arguments, Response>();
router.options("*", () => new Response(null, { status: 204 }));
for (const { method, path, handle } of PUBLIC_ROUTES) {
  router[method](path, ({ params }, request, runtime) => handle({ runtime, request, params }));
  // Uptime monitors ask with HEAD.
  router.head(
    path,
    async ({ params }, request, runtime) => new Response(null, await handle({ runtime, request, params })),
  );
}
for (const route of ROUTES) {
  const { method, path, handle, takesTicket } = route;
  router[method](path, async ({ params }, request, runtime, scope, auditor) => {
    const given = takesTicket && new URL(request.url).searchParams.get("ticket");
    const ticket = given ? await redeemTicket(given, runtime.config) : undefined;
    const holder = ticket?.caller ?? (await authenticate(request, runtime.config, auditor));
    Object.assign(scope, scopeOf(holder));
    const exchange = new Exchange(
      request,
      params,
      runtime,
      callerFor(holder, request, route, runtime.config),
      scope,
    );
    if (ticket && (ticket.agent !== exchange.id("agent") || ticket.threadId !== exchange.id("thread"))) {
      throw new RelayError("forbidden", "The ticket is for another thread.");
    }
    try {
      return await handle(exchange);
    } finally {
      // Afterwards, when the scope names the agent and the thread too.
      const { actsFor } = holder;
      if (actsFor) auditor.record({ type: "operator", actsFor, route: `${method.toUpperCase()} ${path}` });
    }
  });
}
router.all("*", ({ method }) => {
  throw new RelayError("not_found", `There is no ${method} route here. Runs are posted to /v1/agents/<agent>.`);
});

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
