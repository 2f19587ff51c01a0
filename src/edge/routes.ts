import type { Runtime } from "../../durable-objects/runtime.ts";
import { signingKeys } from "../upstream/signing-keys.ts";
import { getApproval, getApprovals, getInterrupts, postAnswer, postVote } from "./approval-routes.ts";
import { COPILOTKIT_ROUTES } from "./copilotkit/routes.ts";
import { inAskedProtocol } from "./earlier-protocol.ts";
import type { Exchange } from "./exchange.ts";
import { getFile, getFileBytes, postFile } from "./file-routes.ts";
import { deleteMe, getAgents, getMe, getThreads } from "./owner-routes.ts";
import type { RouteRoles } from "./roles.ts";
import { deleteTenant, getReceipts, getTenant, getUsage, getUsers } from "./tenant-routes.ts";
import {
  deleteThread,
  getEvents,
  getRuns,
  getThread,
  patchThread,
  postCancel,
  postRun,
  postTicket,
  putThread,
} from "./thread-routes.ts";

export interface Route<Input> extends RouteRoles {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: string;
  /** Whether a ticket for the thread in the path may stand in for a token. */
  takesTicket?: true;
  handle(input: Input): Response | Promise<Response>;
}

/** A request that needs no token. */
export interface PublicRequest {
  runtime: Runtime;
  request: Request;
  params: Record<string, string | undefined>;
}

const AGENT = "/v1/agents/:agent";
const THREAD = `${AGENT}/threads/:thread`;
const TENANT = "/v1/tenant";
const ABOUT_TENANT = { onlyOperators: "tenant" } as const;
const KEY_SET_SECONDS = 300;

/** The routes that need a token. Each handler gets an `Exchange`, which is made only from a verified caller. */
export const ROUTES: readonly Route<Exchange>[] = [
  { method: "post", path: AGENT, handle: inAskedProtocol(postRun), operatorScope: "relay:run" },
  {
    method: "get",
    path: `${THREAD}/events`,
    handle: inAskedProtocol(getEvents),
    takesTicket: true,
    operatorScope: "relay:read",
  },
  { method: "post", path: `${THREAD}/tickets`, handle: postTicket },
  { method: "get", path: `${THREAD}/runs`, handle: getRuns, operatorScope: "relay:read" },
  { method: "post", path: `${THREAD}/runs/:run/cancel`, handle: postCancel, operatorScope: "relay:run" },
  { method: "get", path: `${THREAD}/interrupts`, handle: getInterrupts, operatorScope: "relay:read" },
  { method: "post", path: `${THREAD}/interrupts/:interrupt`, handle: postAnswer, operatorScope: "relay:run" },
  { method: "post", path: `${THREAD}/files`, handle: postFile, operatorScope: "relay:run" },
  { method: "get", path: `${THREAD}/files/:file`, handle: getFile, operatorScope: "relay:read" },
  { method: "get", path: THREAD, handle: getThread, operatorScope: "relay:read" },
  { method: "put", path: THREAD, handle: putThread, operatorScope: "relay:import", onlyOperators: "user" },
  { method: "patch", path: THREAD, handle: patchThread, operatorScope: "relay:import" },
  { method: "delete", path: THREAD, handle: deleteThread, operatorScope: "relay:erase" },
  { method: "get", path: `${AGENT}/threads`, handle: getThreads, operatorScope: "relay:read" },
  { method: "get", path: "/v1/agents", handle: getAgents, operatorScope: "relay:read" },
  { method: "get", path: "/v1/me", handle: getMe, operatorScope: "relay:read" },
  { method: "delete", path: "/v1/me", handle: deleteMe, operatorScope: "relay:erase" },
  { method: "get", path: "/v1/approvals", handle: getApprovals },
  { method: "get", path: "/v1/approvals/:approval", handle: getApproval },
  { method: "post", path: "/v1/approvals/:approval", handle: postVote },
  { method: "get", path: TENANT, handle: getTenant, operatorScope: "relay:erase", ...ABOUT_TENANT },
  { method: "delete", path: TENANT, handle: deleteTenant, operatorScope: "relay:erase", ...ABOUT_TENANT },
  { method: "get", path: `${TENANT}/users`, handle: getUsers, operatorScope: "relay:read", ...ABOUT_TENANT },
  { method: "get", path: `${TENANT}/usage`, handle: getUsage, operatorScope: "relay:audit", ...ABOUT_TENANT },
  {
    method: "get",
    path: `${TENANT}/receipts`,
    handle: getReceipts,
    operatorScope: "relay:audit",
    ...ABOUT_TENANT,
  },
  ...COPILOTKIT_ROUTES,
];

export const PUBLIC_ROUTES: readonly Route<PublicRequest>[] = [
  { method: "get", path: "/health", handle: health },
  { method: "get", path: "/.well-known/jwks.json", handle: keySet },
  { method: "get", path: "/v1/files/:key/:file", handle: getFileBytes },
];

async function health({ runtime: { config } }: PublicRequest): Promise<Response> {
  await signingKeys(config);
  return Response.json({ status: "ok" });
}

async function keySet({ runtime: { config } }: PublicRequest): Promise<Response> {
  const { publicKeys } = await signingKeys(config);
  return Response.json(
    { keys: publicKeys },
    { headers: { "Cache-Control": `public, max-age=${KEY_SET_SECONDS}` } },
  );
}
