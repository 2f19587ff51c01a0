import type { Exchange } from "../exchange.ts";
import type { Route } from "../routes.ts";
import { connect } from "./connect.ts";
import { info } from "./info.ts";
import { run } from "./run.ts";
import { singleEndpoint } from "./single-endpoint.ts";
import { stop } from "./stop.ts";
import { suggest } from "./suggest.ts";
import { archiveThread, deleteThread, getThreads, patchThread } from "./threads.ts";

const AGENT = "/copilotkit/agent/:agent";
const THREADS = "/copilotkit/threads";

const REST_ROUTES: readonly Route<Exchange>[] = [
  { method: "get", path: "/copilotkit/info", handle: info },
  { method: "post", path: `${AGENT}/run`, handle: run },
  { method: "post", path: `${AGENT}/connect`, handle: connect },
  { method: "post", path: `${AGENT}/stop/:thread`, handle: stop },
  { method: "post", path: `${AGENT}/suggest`, handle: suggest },
  { method: "get", path: THREADS, handle: getThreads },
  { method: "patch", path: `${THREADS}/:thread`, handle: patchThread },
  { method: "post", path: `${THREADS}/:thread/archive`, handle: archiveThread },
  { method: "delete", path: `${THREADS}/:thread`, handle: deleteThread },
];

/** What CopilotKit asks of its `runtimeUrl`, over either of its transports. */
export const COPILOTKIT_ROUTES: readonly Route<Exchange>[] = [
  ...REST_ROUTES,
  { method: "post", path: "/copilotkit", handle: singleEndpoint(REST_ROUTES) },
];
