import { z } from "zod";
import { type Body, count, text, time } from "./fields.ts";

const fileFields = {
  /** The SHA-256 of its bytes, in hexadecimal. */
  id: text,
  mimeType: text,
  bytes: count,
  /** Serves this one file, with no token, until `expiresAt`. */
  url: text,
  expiresAt: time,
  /** To put in a message's `content`. It stays good for that after the URL has expired. */
  part: z.strictObject({
    type: z.enum(["image", "audio", "video", "document"]),
    source: z.strictObject({ type: z.literal("url"), value: text, mimeType: text }),
    metadata: z.strictObject({ filename: text }).optional(),
  }),
};

export const threadFileSchema = z.strictObject(fileFields);

/** A file that a thread stores. */
export interface ThreadFile extends Body<typeof fileFields> {}
