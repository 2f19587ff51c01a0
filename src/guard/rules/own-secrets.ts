import { RE2JS } from "re2js";
import type { Rule } from "../redaction/rule.ts";

const SECRET_HEADER = /auth|key|token|secret|cookie|password/i;
const SHORTEST_SECRET = 8;
const PREFIX_CHARS = 3;
/** RE2 counts no further. */
const LONGEST_REPEAT = 1000;

/** The values of headers whose names say that they carry a credential, without a scheme such as `Bearer`. */
export function headerSecrets(headers: Record<string, string>): string[] {
  return Object.entries(headers)
    .filter(([name]) => SECRET_HEADER.test(name))
    .map(([, value]) => value.trim().replace(/^[A-Za-z]+ +(?=\S+$)/, ""));
}

/**
 * Matches a secret of the relay's own. Only a short prefix is in the pattern, and the rest is compared
 * once it is all there. Holding text for as long as it agreed with the secret would let a user who can
 * make the agent echo guesses read the secret off the stream, a character at a time.
 */
export function ownSecretRules(secret: string): Rule[] {
  const chars = [...secret.trim()];
  if (chars.length < SHORTEST_SECRET) return [];
  const literal = chars.join("");
  const any = /\s/.test(literal) ? String.raw`[\s\S]` : String.raw`\S`;
  let body = RE2JS.quote(chars.slice(0, PREFIX_CHARS).join(""));
  for (let left = chars.length - PREFIX_CHARS; left > 0; left -= LONGEST_REPEAT) {
    body += `${any}{${Math.min(left, LONGEST_REPEAT)}}`;
  }
  return [{ kind: "relay-secret", body, validate: (match) => match === literal }];
}
