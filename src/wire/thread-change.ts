import type { Message } from "@ag-ui/core";
import { z } from "zod";
import type { Body } from "./fields.ts";

export const NAME_CHARS = 256;

const threadChange = {
  /** Up to 256 characters. Null removes the name. */
  name: z
    .string()
    .max(NAME_CHARS)
    .refine((name) => !/[\p{Cc}\p{Cs}]/u.test(name), "expected no control characters")
    .describe("No control characters.")
    .nullable()
    .optional(),
  archived: z.boolean().optional(),
};

/** The body of `PATCH T`. */
export const threadChangeSchema = z
  .strictObject(threadChange)
  .refine((change) => Object.keys(change).length > 0, "give name or archived")
  .meta({ minProperties: 1 });

/** What to change about a thread's entry in the list. Give at least one key. */
export interface ThreadChange extends Body<typeof threadChange> {}

const threadImport = {
  /** An object. Default: `{}`. */
  state: z.record(z.string(), z.unknown()).nullish(),
  name: threadChange.name,
};

/** The body of `PUT T`. Its messages are checked one by one, so that an error can name the one that is wrong. */
export const threadImportSchema = z.strictObject({ messages: z.array(z.unknown()).min(1), ...threadImport });

/** A conversation from elsewhere, as the official client holds it. */
export interface ThreadImport extends Body<typeof threadImport> {
  messages: Message[];
}
