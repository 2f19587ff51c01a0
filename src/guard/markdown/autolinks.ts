import { isAllowedAsWritten } from "./literal-url.ts";
import type { Reading } from "./lookahead.ts";
import { keep, remove, rewrite, type Scene, type Verdict } from "./verdict.ts";

const NOT_AUTOLINK = /[^!-\uffff]|[<>\x7f]/;
const NOT_EMAIL = /[^\w.!#$%&'*+/=?^`{|}~@-]/;
const SURELY_A_URL = /^(?:javascript:|vbscript:|data:|[^:]*:\/\/)/i;

/** Unlike a backslash, an entity also works inside an HTML block. */
export const ESCAPED_ANGLE = rewrite(1, "&lt;");

/** Inside an HTML block, `<https://host/onclick=…>` is an element with an attribute. */
export function isAllowedAutolink(url: string, { context, policy }: Scene): boolean {
  const isPlain = !NOT_AUTOLINK.test(url) && !/^#|`/.test(url);
  return isPlain && !context.mayBeHtml && isAllowedAsWritten(url, "link", policy);
}

/** Judges `<scheme:…>` or `<name@host>`. Undefined if the `<` begins neither. */
export function* readAutolink(scene: Scene): Reading<Verdict | undefined> {
  const { input, context, policy } = scene;
  const schemeEnd = yield* input.find(/[^a-z0-9+.-]/i, 1);
  if (/^[a-z].+:$/i.test(input.slice(1, schemeEnd + 1))) return yield* readUrl(scene);

  const end = yield* input.find(NOT_EMAIL, 1);
  const address = input.slice(1, end);
  if (!address.includes("@") || (yield* input.at(end)) !== ">") return undefined;
  const isPlain = /^\w[\w.+-]*@[\w.-]+$/.test(address) && !/www\./i.test(address);
  return isPlain && !policy.links && !context.mayBeHtml ? keep(1) : ESCAPED_ANGLE;
}

function* readUrl(scene: Scene): Reading<Verdict> {
  const { input, policy } = scene;
  const end = yield* input.find(NOT_AUTOLINK, 1);
  if ((yield* input.at(end)) !== ">") return ESCAPED_ANGLE;
  const url = input.slice(1, end);
  // A path is read on as prose, since a table's pipe could cut the autolink in two.
  if (isAllowedAutolink(url, scene)) return keep(/^https:\/\/[^/?#]*$/i.test(url) ? end + 1 : 1);
  const passesBare = policy.links ? isAllowedAsWritten(url, "link", policy) : /^https?:/i.test(url);
  // "vector<std::string>" is an autolink too, and must stay readable.
  return SURELY_A_URL.test(url) && !passesBare ? remove(end + 1, "link") : ESCAPED_ANGLE;
}
