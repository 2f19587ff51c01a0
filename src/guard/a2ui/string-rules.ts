import type { A2uiSettings } from "../../config/a2ui.ts";
import { refuse } from "../../protocol/a2ui/refusal.ts";
import { isAllowedUrl, type UrlPolicy } from "../url-policy.ts";
import { asksForCredential, namesCredential } from "./credentials.ts";
import { HOLE, type Use } from "./uses.ts";

export interface SurfacePolicy {
  settings: A2uiSettings;
  urls: UrlPolicy;
  /** Returns Markdown unchanged if it holds no disallowed image, link or markup. */
  guardText: (markdown: string) => string;
}

const LINK_SYNTAX = /\][(:]|!\[|<[a-z]/i;
const BARE_LINK = /\/\/|www\./i;
const HOLE_COMPLETES_SYNTAX = new RegExp(`[\\]<]${HOLE}`);
const SETTLED_ORIGIN = new RegExp(`^https://[^/?#${HOLE}]+[/?#]`, "i");
const URL_START = /^([/\\]{2}.|(https?|ftp|wss?|data|blob|file|mailto|tel|sms|intent):\S|(java|vb)script:)/i;

const MAY_BE_SYNTAX = new RegExp(
  String.raw`[<[\]\\\x60\p{Cc}${HOLE}]|&#|&\w+;|//|www\.|[a-z]:\S|(?:url|image-set)\(|obscured|password`,
  "iu",
);

/** Whether a text is as harmless as an ordinary word: allowed for every use except as a URL. */
export function isPlain(text: string, { settings }: SurfacePolicy): boolean {
  if (text === "" || text.length > settings.limits.patternChars || MAY_BE_SYNTAX.test(text)) return false;
  return !asksForCredential(text) && !namesCredential(text);
}

/** Throws a `SurfaceRefusal` unless the string may be put to that use. `typed` says that user input shapes it. */
export function judgeString(text: string, use: Use, typed: boolean, policy: SurfacePolicy): void {
  const { allowCredentialForms, limits } = policy.settings;
  switch (use) {
    case "media":
    case "action":
      judgeUrl(text, use, typed, policy.urls);
      break;
    case "urlPart":
      refuse(typed ? "user_input_url" : "url");
      break;
    case "text":
      judgeText(text, typed, policy);
      break;
    case "textPart":
      if (LINK_SYNTAX.test(text)) refuse("markup");
      judgeText(text, typed, policy);
      break;
    case "fieldLabel":
      if (!allowCredentialForms && namesCredential(text)) refuse("credential_form");
      judgeText(text, typed, policy);
      break;
    case "pattern":
      if (text.length > limits.patternChars) refuse("too_large", "patternChars");
      break;
    case "variant":
      if (!allowCredentialForms && /obscured|password/i.test(text)) refuse("credential_form");
      judgeUnknown(text, typed, policy);
      break;
    case "unknown":
      judgeUnknown(text, typed, policy);
      break;
    case "inert":
      break;
  }
}

function judgeUrl(text: string, use: "media" | "action", typed: boolean, urls: UrlPolicy): void {
  if (typed) refuse("user_input_url");
  // A binding is empty until its data arrives, and loads nothing.
  if (text === "") return;
  if ((text.includes(HOLE) && !SETTLED_ORIGIN.test(text)) || !isAllowedUrl(text, use, urls)) refuse("url");
}

function judgeText(text: string, typed: boolean, { guardText }: SurfacePolicy): void {
  const known = text.replaceAll(HOLE, "");
  if (typed && (LINK_SYNTAX.test(known) || hasHoleInBareLink(text))) refuse("user_input_url");
  if (HOLE_COMPLETES_SYNTAX.test(text)) refuse(typed ? "user_input_url" : "markup");
  if (guardText(text) !== text || (known !== text && guardText(known) !== known)) refuse("markup");
}

function hasHoleInBareLink(text: string): boolean {
  return text.split(/\s/).some((word) => word.includes(HOLE) && BARE_LINK.test(word.replaceAll(HOLE, "")));
}

/** Whatever looks like a URL is held to the strictest use, since the component may load it unasked. */
function judgeUnknown(text: string, typed: boolean, policy: SurfacePolicy): void {
  if (/\b(url|image-set)\(/i.test(text)) refuse("url");
  // URL parsers skip control characters, even in the middle of a scheme or host.
  const joined = text.replace(/\p{Cc}/gu, "").trim();
  const words = text.split(/[\s"'<>(),]+/);
  if (URL_START.test(joined.replaceAll(HOLE, ""))) words.push(joined);
  for (const word of words) {
    const known = word.replaceAll(HOLE, "");
    if (URL_START.test(known) || known.includes("://")) judgeUrl(word, "media", typed, policy.urls);
  }
  judgeText(text, typed, policy);
}
