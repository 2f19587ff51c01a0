import type { UserMessage } from "@ag-ui/core";
import { type ReactNode, useEffect, useRef } from "react";
import { type Relay, Scope, type ViewerOptions } from "../scope.ts";
import { Items } from "./items.tsx";
import { Notices } from "./notices.tsx";
import { outline } from "./outline.ts";
import { SentMessage, UnsentMessage } from "./user-messages.tsx";

export interface RunViewerProps extends ViewerOptions {
  /** Offers Edit on the user's messages and Regenerate on the last answer, while no run is live. Default `false`. */
  editable?: boolean;
  /** Gets an unsent message that the user took back, for your message box. Without it, such a message is only removed. */
  onTakeBack?(content: UserMessage["content"], files: Blob[]): void;
}

/**
 * A whole thread: messages, subagents, tool calls with their results and decisions, how each run ended, and what has
 * not been sent. Given a height, it scrolls, and follows a growing answer until the reader scrolls up.
 *
 * @example
 * const renderers = { "text/markdown": ({ text }) => <Markdown>{text}</Markdown> };
 * <RunViewer relay={useRelay(agent, { failedIn: "queued" })} renderers={renderers} editable />;
 */
export function RunViewer({ editable = false, onTakeBack, ...options }: RunViewerProps): ReactNode {
  const { relay } = options;
  const { queued, isRunning } = relay;
  const root = useRef<HTMLDivElement>(null);
  const end = useRef<HTMLDivElement>(null);
  const keepFocus = (): void => root.current?.focus({ preventScroll: true });
  const isWaiting =
    queued.some(({ status }) => status !== "failed") || relay.decisions.some(({ approval }) => approval);
  const canRewind = editable && !isRunning && !isWaiting;

  // Only this device's messages are ever `sending`, so another's does not move the reader.
  const [sending] = [...relay.messageStatuses].findLast(([, status]) => status === "sending") ?? [];
  useEffect(() => {
    if (sending) end.current?.scrollIntoView({ block: "nearest" });
  }, [sending]);

  function regenerate(): void {
    keepFocus();
    relay.regenerate();
  }

  return (
    <Scope.Provider value={options}>
      <div
        ref={root}
        className="relay-viewer"
        role="log"
        aria-label="Conversation"
        aria-busy={isRunning}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
        tabIndex={0}
      >
        <div className="relay-transcript">
          <Items
            items={outline(relay).get(undefined) ?? []}
            drawUser={(message) => <SentMessage message={message} canEdit={canRewind} keepFocus={keepFocus} />}
          />
          {isRunning && <span className="relay-working" aria-hidden="true" />}
          {canRewind && mayRegenerate(relay) && (
            <div className="relay-footer">
              <button type="button" className="relay-link" onClick={regenerate}>
                Regenerate
              </button>
            </div>
          )}
          {queued.map((message) => (
            <UnsentMessage key={message.id} message={message} onTakeBack={onTakeBack} keepFocus={keepFocus} />
          ))}
          <Notices relay={relay} />
          <div ref={end} />
        </div>
      </div>
    </Scope.Provider>
  );
}

/** Not after an approval: one click would make the agent forget a call that it has made, and ask for it again. */
function mayRegenerate({ messages, toolCalls, pendingInterrupts }: Relay): boolean {
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const calls = messages
    .slice(asked)
    .flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const wasApproved = toolCalls.some(
    ({ id, decision }) => decision?.decision === "approved" && calls.some((call) => call.id === id),
  );
  return asked >= 0 && !wasApproved && pendingInterrupts.length === 0;
}
