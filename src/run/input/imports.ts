import type { Message } from "@ag-ui/core";
import type { Imported } from "../../admission/imports.ts";
import { quote } from "../../base/errors.ts";
import { type Guarded, type InputGuard, inputRefused } from "../../guard/input-guard.ts";

/** `guard.input` on an import. Every role is read, since an assistant may have repeated what its user pasted. */
export function guardImportedInput(guard: InputGuard, sent: Imported): Imported {
  const admit = <Value>(subject: string, { value, rules }: Guarded<Value>): Value => {
    if (guard.rejects && rules.length > 0) throw inputRefused("invalid_input", subject, rules);
    return value;
  };
  const messages = sent.messages.map((given, index): Message => {
    const subject = `messages.${index} (${quote(given.id)})`;
    const text = (value: string): string => admit(subject, guard.text(value));
    const withMetadata = <Item extends Pick<Message, "metadata">>(item: Item): Item =>
      item.metadata ? { ...item, metadata: admit(subject, guard.object(item.metadata)) } : item;
    const named = "name" in given && given.name ? { ...given, name: text(given.name) } : given;
    const message = withMetadata(named);
    switch (message.role) {
      case "user":
      case "tool":
        return admit(subject, guard.message(message));
      case "activity":
        return { ...message, content: admit(subject, guard.object(message.content)) };
      case "assistant": {
        const toolCalls = message.toolCalls?.map((call) =>
          withMetadata({ ...call, function: { ...call.function, arguments: text(call.function.arguments) } }),
        );
        return { ...message, content: message.content && text(message.content), toolCalls };
      }
      default:
        return { ...message, content: text(message.content) };
    }
  });
  return { messages, state: admit("The state", guard.object(sent.state)) };
}
