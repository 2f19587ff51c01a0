import { Refusal } from "./refusal.ts";

export const CUT_OFF = "The request was cut off.";

export function bodyAlreadyRead(): Refusal {
  return new Refusal(
    "The body was read before the kit could check it. Put the kit ahead of any body parser.",
    "body_already_read",
  );
}

/** Reads the body, and leaves it for the handler to read too. */
export async function readCopy(request: Request, maxBytes: number): Promise<Uint8Array<ArrayBuffer>> {
  if (request.bodyUsed || request.body?.locked) throw bodyAlreadyRead();
  const reader = request.clone().body?.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  while (reader) {
    const { done, value } = await reader.read().catch((cause) => {
      throw new Refusal(CUT_OFF, "invalid_assertion", { cause });
    });
    if (done) break;
    size += value.length;
    if (size > maxBytes) throw new Refusal(`The body exceeds maxBodyBytes (${maxBytes}).`, "body_too_large");
    chunks.push(value);
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}
