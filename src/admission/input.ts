import { omitOptionalNulls, type RunAgentInput } from "@ag-ui/core";
import { MessageSchema, RunAgentInputSchema } from "@ag-ui/core/schemas";
import { quote, RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import { MAX_ID_CHARS } from "../config/limits.ts";
import { upgradeBinaryParts } from "../protocol/legacy-parts.ts";
import { pruneUnknown } from "../protocol/prune.ts";
import { readAnswer } from "./answers/meaning.ts";
import { unread } from "./unread.ts";

const ANSWER_KEY =
  /^(?:is_?)?(?:approv|accept|confirm|den[iy]|reject|declin|cancel|edit|updated(?!_?(?:at|by)$))|^(?:decisions?|answer|response|resume|result|value|action|behavior|args|arguments|data)$/i;

/** Checks the shape of a client's run request, and keeps only the fields that AG-UI describes. */
export function parseRunInput(body: unknown): RunAgentInput {
  const modern = omitOptionalNulls(isObject(body) ? upgradeBinaryParts(body) : body, "RunAgentInput");
  const known = pruneUnknown(modern, RunAgentInputSchema, () => {});
  const parsed = RunAgentInputSchema.safeParse(isObject(known) ? withReadableMessages(known) : known);
  if (!parsed.success) {
    throw new RelayError("invalid_input", `The body is not a RunAgentInput. ${describeIssues(parsed.error)}`);
  }
  checkId("threadId", parsed.data.threadId);
  checkId("runId", parsed.data.runId);
  keepNullAnswers(body, parsed.data);
  refuseMisplacedAnswers(body, parsed.data);
  return parsed.data;
}

/** An empty id stands for none. The thread makes one, since only it can tell whether the message is new. */
function withReadableMessages(input: JsonObject): JsonObject {
  const { messages } = input;
  if (!Array.isArray(messages)) return input;
  const readable = messages.map((sent, index) => {
    const message = isObject(sent) ? { ...sent, id: sent.id ?? "" } : sent;
    const isLast = index === messages.length - 1;
    return isLast || MessageSchema.safeParse(message).success ? message : unread(message, "relay-unreadable");
  });
  return { ...input, messages: readable };
}

/** Elsewhere a null stands for an absent field. An answer of null is a no, and one with no payload a yes. */
function keepNullAnswers(body: unknown, { resume = [] }: RunAgentInput): void {
  const sent = member(body, "resume");
  for (const [index, entry] of resume.entries())
    if (Array.isArray(sent) && member(sent[index], "payload") === null) entry.payload = null;
}

/** Unknown keys are dropped, which would turn `{status: "resolved", approved: false}` into an answer with no payload. */
function refuseMisplacedAnswers(body: unknown, { resume = [] }: RunAgentInput): void {
  const sent = member(body, "resume");
  for (const [index, entry] of resume.entries()) {
    const given: unknown = Array.isArray(sent) && sent[index];
    if (entry.status !== "resolved" || entry.payload !== undefined || !isObject(given)) continue;
    const stray = Object.keys(given).find(
      (key) => !Object.hasOwn(entry, key) && mayBeOtherAnswer(key, given[key]),
    );
    if (stray === undefined) continue;
    const message = `resume.${index} has ${quote(stray)} but no payload, which would be a yes to the call as it stands. Put the answer in payload.`;
    throw new RelayError("invalid_resume", message);
  }
}

function mayBeOtherAnswer(key: string, value: unknown): boolean {
  const { meaning } = readAnswer({ [key]: value });
  if (ANSWER_KEY.test(key)) return meaning !== "yes";
  return meaning === "no" || (typeof value === "string" && value !== "" && readAnswer(value).meaning === "no");
}

/** One of the options that a client may set in `forwardedProps.relay`. */
export function relayOption({ forwardedProps }: Pick<RunAgentInput, "forwardedProps">, name: string): unknown {
  return member(member(forwardedProps, "relay"), name);
}

/** An id must survive a trip through a URL path and a SQL column. */
export function isId(id: string): boolean {
  return id.length > 0 && id.length <= MAX_ID_CHARS && id.isWellFormed() && !/\p{Cc}|^\.\.?$/u.test(id);
}

export function checkId(field: string, id: string): string {
  if (isId(id)) return id;
  throw new RelayError(
    "invalid_input",
    `${field} must have 1 to ${MAX_ID_CHARS} characters and no control characters, and cannot be "." or "..".`,
  );
}
