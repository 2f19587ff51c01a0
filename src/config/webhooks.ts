import { z } from "zod";
import { EVENT_TYPES } from "./events.ts";
import { secureUrl } from "./fields.ts";

const MAX_WEBHOOKS = 10;
const MAX_SECRETS = 4;
const SECRET_PREFIX = "whsec_";
const SECRET_FORM = `expected "${SECRET_PREFIX}" and the base64 of 24 to 64 random bytes; npx agui-relay keygen --webhook makes one`;

/** Standard Webhooks' form of a key. */
const secret = z
  .string()
  .trim()
  .startsWith(SECRET_PREFIX, SECRET_FORM)
  .transform((text) => text.slice(SECRET_PREFIX.length))
  .pipe(z.base64(SECRET_FORM))
  .refine((key) => {
    const bytes = Math.floor((key.replaceAll("=", "").length * 3) / 4);
    return bytes >= 24 && bytes <= 64;
  }, SECRET_FORM);

const webhookSchema = z.strictObject({
  url: secureUrl,
  /** With a list, each delivery is signed with every one, so that receivers can change over at their own pace. */
  secret: z.preprocess((given: string | string[]) => [given].flat(), z.array(secret).min(1).max(MAX_SECRETS)),
  /** Default: all of them. */
  events: z
    .array(z.enum(EVENT_TYPES))
    .min(1)
    .default([...EVENT_TYPES]),
});

export const webhooksSchema = z
  .array(webhookSchema)
  .max(MAX_WEBHOOKS)
  .refine((all) => new Set(all.map(({ url }) => url)).size === all.length, "give each url once");

/** Its secrets are base64, without their prefix. */
export type Webhook = z.output<typeof webhookSchema>;
