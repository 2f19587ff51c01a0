import { isSigned } from "../../durable-objects/file-urls.ts";
import { askForFile } from "../../durable-objects/thread-channel.ts";
import { RelayError } from "../base/errors.ts";
import { FILENAME_CHARS } from "../protocol/files.ts";
import type { Exchange } from "./exchange.ts";
import type { PublicRequest } from "./routes.ts";
import { uploadFile } from "./services/files.ts";
import { askThread } from "./services/session.ts";

export async function postFile(exchange: Exchange): Promise<Response> {
  const thread = exchange.thread();
  const { attachments } = exchange.agent();
  const { headers, body } = exchange.request;
  const mimeType = (headers.get("Content-Type") ?? "").slice(0, 255);
  if (!attachments.store) throw notTaken("This agent takes no uploads.", "attachments.store");
  if (attachments.types.length === 0) throw notTaken("This agent takes no files.", "attachments.types");
  if (/^multipart\/form-data|^application\/x-www-form-urlencoded/i.test(mimeType))
    throw new RelayError(
      "invalid_input",
      "Send the file's bytes as the body, with the file's own Content-Type, and not as a form.",
    );
  const length = headers.get("Content-Length");
  const upload = { mimeType, bytes: length === null ? undefined : Number(length) };
  const file = await uploadFile(exchange, thread, upload, body ?? undefined);
  const filename = exchange.query.get("name")?.slice(0, FILENAME_CHARS);
  if (filename) file.part.metadata = { filename };
  return Response.json(file, { status: 201 });
}

export function getFile(exchange: Exchange): Promise<Response> {
  return askThread(exchange, exchange.thread(), { action: "file", id: exchange.id("file") });
}

export async function getFileBytes({ runtime, request, params }: PublicRequest): Promise<Response> {
  const { searchParams: query } = new URL(request.url);
  const access = { thread: params.key ?? "", file: params.file ?? "", expires: Number(query.get("expires")) };
  if (!isSigned(access, query.get("signature") ?? "", runtime.config))
    throw new RelayError("forbidden", "This is not a URL that the relay gave out.");
  const secondsLeft = access.expires - Math.floor(Date.now() / 1000);
  if (secondsLeft <= 0)
    throw new RelayError("forbidden", "This file's URL has expired. Read the thread again for a new one.");
  const answer = await askForFile(runtime, access, request);
  const response = new Response(answer.body, answer);
  if (response.ok) response.headers.set("Cache-Control", `private, max-age=${secondsLeft}, no-transform`);
  return response;
}

function notTaken(message: string, setting: string): RelayError {
  return new RelayError("invalid_input", message, { details: { setting } });
}
