import { z } from "zod";
import type { Caller } from "./caller.ts";
import { headerName, hook } from "./fields.ts";

/** The run that headers are wanted for. */
export interface HeadersRun {
  agent: string;
  /** The client's own id, which another user may have chosen too. */
  threadId: string;
  runId: string;
  /** A UUID for this user's thread, the same until it is erased. Name the agent's session by this one. */
  sessionId: string;
}

/** A request to the agent, exactly as it will be sent. */
export interface OutgoingRequest {
  method: string;
  /** None for a service binding that has no `url`. */
  url: string | undefined;
  body: string;
}

type Values = Record<string, string>;

/** Makes headers that depend on the body, such as a signature. The run has begun by then. */
export type RequestSigner = (request: OutgoingRequest) => Values | Promise<Values>;

/** Called before the run begins, so a throw refuses it and spends no approval. */
export type HeadersHook = (
  caller: Caller,
  run: HeadersRun,
) => Values | RequestSigner | Promise<Values | RequestSigner>;

export const headersSchema = z.record(
  headerName,
  z.string().regex(/^[\t\x20-\x7e]*$/, "expected printable ASCII on one line"),
);

export const headersSetting = z.union([headersSchema, hook<HeadersHook>()]);
