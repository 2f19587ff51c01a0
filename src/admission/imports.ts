import { type Message, omitOptionalNulls } from "@ag-ui/core";
import { MessageSchema } from "@ag-ui/core/schemas";
import { quote, RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { isObject, type JsonObject, member } from "../base/json.ts";
import { citeLimit, type Limits } from "../config/limits.ts";
import { upgradeBinaryParts } from "../protocol/legacy-parts.ts";
import { pruneUnknown } from "../protocol/prune.ts";
import { checkId } from "./input.ts";

/** A conversation from elsewhere, which is to become a thread. */
export interface Imported {
  messages: Message[];
  state: JsonObject;
}

/** Takes messages as the official client holds them, or refuses them all and names the first that is wrong. */
export function parseImportedMessages(sent: unknown[], limits: Limits): Message[] {
  const modern = member(omitOptionalNulls(upgradeBinaryParts({ messages: sent }), "RunAgentInput"), "messages");
  const seen = new Set<string>();
  let chars = 0;
  return (Array.isArray(modern) ? modern : []).map((given: unknown, index) => {
    const id = isObject(given) && typeof given.id === "string" ? ` (${quote(given.id)})` : "";
    const which = `messages.${index}${id}`;
    const parsed = MessageSchema.safeParse(pruneUnknown(given, MessageSchema, () => {}));
    if (!parsed.success)
      throw new RelayError(
        "invalid_input",
        `${which} is not an AG-UI message. ${describeIssues(parsed.error)}`,
      );
    const message = parsed.data;
    if (seen.has(checkId(`The id of ${which}`, message.id)))
      throw new RelayError("invalid_input", `${which} has the id of an earlier message. Give each its own.`);
    seen.add(message.id);
    const size = JSON.stringify(message).length;
    chars += size + 1;
    const broken =
      size > limits.eventChars ? "eventChars" : chars > limits.transcriptChars && "transcriptChars";
    if (broken)
      throw new RelayError("too_large", `With ${which}, the import exceeds ${citeLimit(limits, broken)}.`);
    return message;
  });
}
