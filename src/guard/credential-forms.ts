import { isObject, type JsonObject, member } from "../base/json.ts";
import { decodeEmbedded } from "../base/json-bounds.ts";
import { markCredentials } from "./a2ui/credentials.ts";
import type { Filters } from "./filters.ts";

export const WITHHELD_QUESTION =
  "The agent asked for a password or another credential, so its question was withheld. Do not enter one. Any answer cancels it.";

/** Where AG-UI, Mastra and MCP's elicitation keep the schema that a host draws its form from. */
const FORM_KEY = /^(response|resume|requested)_?schema$/i;
/** Keywords whose values are data, not schemas. */
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];
const MAX_DEPTH = 128;

// An approval often speaks of a credential, marked § here. Only a question that asks for one is withheld.
const QUALIFIERS =
  "(?: (?!(?:to|of|for|with|if|whether|that|yes|no|before|after|about|when|until) )[^ §]+){0,5}";
const REQUEST = new RegExp(
  [
    `\\b(enter|reenter|type|paste|provide|input|submit|need|what is|what s)${QUALIFIERS} §`,
    `\\b((give|tell|send) (me|us)|(give|share) your)${QUALIFIERS} §`,
    "\\b(enter|type|paste|provide)\\b.{0,80} (or|and) your §($| (to|for|below)\\b)",
    `\\b(confirm|verify)${QUALIFIERS} §($| (to|for|and|before|below|again|sent|we)\\b)`,
    "\\b(confirm|verify)\\b.{0,80} (with|using) your §",
    "(输入|輸入).{0,20}§|§.{0,20}入力",
  ].join("|"),
);
const FACTS = "name|id|label|length|type|count|policy|expiry|scopes?";
const ABOUT_ONE = new RegExp(`§ (${FACTS})$|^(the )?(${FACTS}) of `);
/** "Your GitHub §" and "§ for staging", but not "Rotate the §". */
const CAPTION = /^(?!.+ the §)(\S+ ){0,3}§( \S+){0,4}$/;
const ACTION_VERBS = `reset|rotate|change|update|renew|refresh|regenerate|generate|create|add|set|save|store|keep|use|delete|remove|revoke|disable|enable|expire|replace|send|resend|email|share|show|reveal|copy|move|approve|allow|require|skip|forgot|which`;
/** "Admin §?", but not "Reset §?" or "Print the §?". */
const ASKED_CAPTION = new RegExp(`^(?!(${ACTION_VERBS}) |.+ (the|an?|your|my|this|that) )(\\S+ ){0,3}§$`);

/** Whether an interrupt, or the value of a legacy one, would have a host draw a field for a credential. */
export function holdsCredentialForm(question: unknown, { agent }: Filters): boolean {
  return !agent.guard.a2ui.allowCredentialForms && holdsForm(question, 0);
}

function holdsForm(given: unknown, depth: number): boolean {
  const value = decodeEmbedded(given);
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return false;
  return Object.entries(value).some(([key, child]) =>
    FORM_KEY.test(key)
      ? isCredentialForm(decodeEmbedded(child), member(value, "message"))
      : holdsForm(child, depth + 1),
  );
}

interface Field {
  name: string;
  schema: JsonObject;
}

function isCredentialForm(schema: unknown, message: unknown): boolean {
  const fields = fieldsOf(schema, "", 0);
  const typed = fields.filter((field) => takesTyping(field.schema));
  if (typed.some(isCredentialField)) return true;
  if (typed.length === 0) return false;
  // Beside a choice, "Password reset" is a heading and not a field's caption.
  const mayBeCaption = !fields.some((field) => isChoice(field.schema));
  const groups = fields.flatMap(({ schema }) => [schema.title, schema.description]);
  return [message, ...groups].some((text) => typeof text === "string" && asksForCredential(text, mayBeCaption));
}

/** Every subschema, with the name of the property that it describes or is part of. */
function fieldsOf(schema: unknown, name: string, depth: number): Field[] {
  if (depth > MAX_DEPTH) return [];
  if (Array.isArray(schema)) return schema.flatMap((item) => fieldsOf(item, name, depth + 1));
  if (!isObject(schema)) return [];
  const inner = Object.entries(schema).flatMap(([keyword, value]) => {
    if (DATA_KEYWORDS.includes(keyword)) return [];
    const isByName = /^(properties|patternProperties|\$defs|definitions)$/.test(keyword) && isObject(value);
    return isByName
      ? Object.entries(value).flatMap(([key, field]) => fieldsOf(field === true ? {} : field, key, depth + 1))
      : fieldsOf(value, name, depth + 1);
  });
  return [{ name, schema }, ...inner];
}

function isChoice({ type, enum: options, const: only }: JsonObject): boolean {
  return type === "boolean" || options !== undefined || only !== undefined;
}

function takesTyping(schema: JsonObject): boolean {
  const branches = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(branches)) return branches.some((branch) => isObject(branch) && takesTyping(branch));
  return !isChoice(schema) && schema.type !== "null" && schema.properties === undefined;
}

function isCredentialField({ name, schema: { title, description, format } }: Field): boolean {
  return (
    [name, title, format].some((label) => typeof label === "string" && namesCredential(label)) ||
    (typeof description === "string" && asksForCredential(description, true))
  );
}

/** `password1` and `userPIN` hold one. `api_key_name` does not. */
function namesCredential(label: string): boolean {
  const spaced = label.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)/g, " ");
  return [label, spaced].map(markCredentials).some((words) => words.includes("§") && !ABOUT_ONE.test(words));
}

function asksForCredential(text: string, mayBeCaption: boolean): boolean {
  return text.split(/(?<=[.!?。])\s/).some((sentence) => {
    const words = markCredentials(sentence);
    if (!words.includes("§") || ABOUT_ONE.test(words)) return false;
    const isCaption = (/[?？]\s*$/.test(sentence) ? ASKED_CAPTION : CAPTION).test(words);
    return REQUEST.test(words) || (mayBeCaption && isCaption);
  });
}
