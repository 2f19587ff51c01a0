import { unavailable } from "../src/base/errors.ts";
import type { ThreadCommand } from "./contracts.ts";
import type { Runtime } from "./runtime.ts";

/**
 * A command holds the caller's claims. Workers Logs keep every header whose name lacks auth, jwt, key, secret
 * and token, so this one is hidden just as the JWT is. A body would not do: a WebSocket's request has none.
 */
const COMMAND_HEADER = "Relay-Authorized-Command";
/** The only one that a3a7673 reads or sends. Logs keep it. */
const LEGACY_HEADER = "Relay-Command";
/** A download has no caller, and so no command. */
const FILE_HEADER = "Relay-File";

/** Asks a Thread. By `fetch` rather than RPC, which streams badly. */
export async function sendCommand(
  runtime: Runtime,
  command: ThreadCommand,
  body?: string | Uint8Array | ReadableStream,
): Promise<Response> {
  const send = (header: string, sent: ThreadCommand): Promise<Response> => {
    const headers = new Headers({ [header]: encodeURIComponent(JSON.stringify(sent)) });
    if (sent.action === "events" && sent.overSocket) headers.set("Upgrade", "websocket");
    return runtime
      .thread(sent.address.name)
      .fetch("https://thread/", { method: body ? "POST" : "GET", headers, body });
  };
  try {
    return await send(COMMAND_HEADER, command);
  } catch (error) {
    if (!missedLegacyHeader(error)) throw error;
    // Only a run's hooks read the claims.
    const claims = command.action === "run" ? command.caller.claims : {};
    return send(LEGACY_HEADER, { ...command, caller: { ...command.caller, claims } });
  }
}

/**
 * An object that a deploy has left on a3a7673 parses its header before it does anything else, and throws if there
 * is none. Later objects answer every error of their own, so nothing else leads to the header that is logged.
 */
function missedLegacyHeader(error: unknown): boolean {
  return error instanceof Error && error.name === "SyntaxError";
}

/** Call it only for a URL that has been checked, or for the operator's own code. */
export function askForFile(
  runtime: Runtime,
  { thread, file }: { thread: string; file: string },
  { method, headers }: Pick<Request, "method" | "headers">,
): Promise<Response> {
  const asked = { [FILE_HEADER]: encodeURIComponent(file), Range: headers.get("Range") ?? "" };
  return runtime.thread(thread).fetch("https://thread/", { method, headers: asked });
}

/** The id of the file that `askForFile` asks for. */
export function requestedFile({ headers }: Request): string | null {
  return headers.get(FILE_HEADER);
}

/** The command in a request from an edge of any version. */
export function receiveCommand({ headers }: Request): ThreadCommand {
  const command = headers.get(COMMAND_HEADER) ?? headers.get(LEGACY_HEADER);
  if (!command) throw unavailable("The relay is being updated. Try again.");
  return JSON.parse(decodeURIComponent(command));
}
