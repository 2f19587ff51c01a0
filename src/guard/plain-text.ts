import type { ContentPart, Message } from "@ag-ui/core";
import type { Agent } from "../config/agent.ts";
import { openResult } from "../protocol/a2ui/carriers.ts";
import { orRefusal } from "../protocol/a2ui/refusal.ts";
import { placeholder } from "../protocol/placeholder.ts";
import { MarkupGuard } from "./markup/markup-guard.ts";

/** What a render call's arguments become: nothing that a client could draw. */
export const NO_SURFACE = "{}";

export function carriesSurface(result: string): boolean {
  return orRefusal(() => openResult(result)) !== undefined;
}

/** A result as one text, with a placeholder for each surface and each medium. */
export function plainContent(content: string | ContentPart[]): string {
  if (typeof content === "string") return carriesSurface(content) ? placeholder("surface") : content;
  return content
    .map((part) => (part.type === "text" ? plainContent(part.text) : placeholder("media")))
    .join("\n");
}

/** Stored messages as `plainText` would have shown them, so that the switch also covers what came before it. */
export function asPlainText(
  messages: readonly Message[],
  accepted: readonly string[],
  agent: Agent,
): Message[] {
  const markup = new MarkupGuard({
    urls: { links: agent.guard.links, media: [] },
    maxChars: agent.guard.markupChars,
    heldChars: agent.limits.heldChars,
    plainText: true,
    redact: (text) => text,
    onRemoval: () => {},
  });
  const typed = new Set(accepted);
  return messages.flatMap((message): Message[] => {
    if (message.role === "activity") return [];
    if (typed.has(message.id)) return [message];
    if (message.role === "tool") {
      const text = plainContent(message.content);
      return [{ ...message, content: markup.any(text) }];
    }
    if (message.role !== "assistant") return [message];
    const toolCalls = message.toolCalls?.map((call) =>
      isRenderTool(agent, call.function.name)
        ? { ...call, function: { ...call.function, arguments: NO_SURFACE } }
        : call,
    );
    return [{ ...message, toolCalls, content: message.content && markup.markdown(message.content) }];
  });
}

export function isRenderTool(agent: Agent, name: string): boolean {
  return agent.guard.a2ui.renderTools.includes(name);
}
