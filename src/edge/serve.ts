import { type IRequest, IttyRouter } from "itty-router";
import type { Runtime } from "../../durable-objects/runtime.ts";
import { Auditor } from "../audit/auditor.ts";
import { RelayError } from "../base/errors.ts";
import type { AuditScope } from "../config/audit-record.ts";
import { authenticate } from "./authenticate.ts";
import { finishResponse } from "./cors.ts";
import { Exchange } from "./exchange.ts";
import { PUBLIC_ROUTES, ROUTES } from "./routes.ts";
import { redeemTicket } from "./tickets.ts";

type Arguments = [request: Request, runtime: Runtime, scope: AuditScope];

const router = IttyRouter<IRequest, Arguments, Response>();
router.options("*", () => new Response(null, { status: 204 }));
for (const { method, path, handle } of PUBLIC_ROUTES)
  router[method](path, (_match, _request, runtime) => handle(runtime));
for (const { method, path, handle, takesTicket } of ROUTES) {
  router[method](path, async ({ params }, request, runtime, scope) => {
    const given = takesTicket && new URL(request.url).searchParams.get("ticket");
    const ticket = given ? await redeemTicket(given, runtime.config) : undefined;
    const caller = ticket?.caller ?? (await authenticate(request, runtime.config));
    const exchange = new Exchange(request, params, runtime, caller, scope);
    if (ticket && (ticket.agent !== exchange.id("agent") || ticket.threadId !== exchange.id("thread"))) {
      throw new RelayError("forbidden", "The ticket is for another thread.");
    }
    return handle(exchange);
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
  let runtime: Runtime | undefined;
  let response: Response;
  try {
    runtime = loadRuntime();
    // The router writes its findings onto the object that it is given.
    response = await router.fetch({ method: request.method, url: request.url }, request, runtime, scope);
  } catch (error) {
    response = new Auditor(runtime?.config, ctx, scope).refuse(error);
  }
  return finishResponse(response, request, runtime?.config);
}
