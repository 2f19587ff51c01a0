import { contentToText, type Message } from "@ag-ui/core";
import type { ReactNode } from "react";
import type { RelayView } from "../../../../src/client/react/index.ts";
import { Decided } from "../approval/decided.tsx";
import { asText } from "../json.ts";
import { Markdown } from "../results/markup.tsx";
import { type SurfaceHost, Surfaces } from "../results/surface.tsx";
import { flatten, type Group, type Item, outline } from "./outline.ts";
import { ToolCard } from "./tool-card.tsx";

interface Props extends SurfaceHost {
  relay: RelayView;
}

export function Transcript(props: Props): ReactNode {
  const { messages, subagents, earlierSubagents, isRunning, decisions, toolCalls } = props.relay;
  const withoutCall = decisions.filter(({ toolCallId }) => !toolCalls.some(({ id }) => id === toolCallId));
  const items = outline(messages, new Map(flatten([...earlierSubagents, ...subagents])));
  return (
    <div className="transcript" role="log" aria-label="Conversation" aria-busy={isRunning}>
      <Items {...props} items={items} />
      {withoutCall.length > 0 && (
        <details className="card" open>
          <summary>
            <span className="kind">Other decisions</span>
          </summary>
          {withoutCall.map((decision) => (
            <div key={decision.interruptId} className="card-body">
              <code>{decision.tool ?? "A question"}</code>
              <Decided decision={decision} />
            </div>
          ))}
        </details>
      )}
    </div>
  );
}

function Items({ items, ...props }: Props & { items: Item[] }): ReactNode {
  return items.map((item) =>
    "role" in item ? (
      <Said key={item.id} {...props} message={item} />
    ) : (
      <SubagentCard key={item.id} {...props} group={item} />
    ),
  );
}

function SubagentCard({ group: { subagent, items }, ...props }: Props & { group: Group }): ReactNode {
  return (
    <details className="card subagent" open>
      <summary>
        <span className="kind">Subagent</span> <strong>{subagent?.name}</strong>
        {subagent && (
          <span className="badge" data-status={subagent.status}>
            {subagent.status}
          </span>
        )}
      </summary>
      <div className="card-body">
        <Items {...props} items={items} />
      </div>
    </details>
  );
}

function Said({ message, relay, ...host }: Props & { message: Message }): ReactNode {
  switch (message.role) {
    case "user":
      return <p className="from-user">{contentToText(message.content)}</p>;
    case "reasoning":
      return (
        <details className="reasoning" open>
          <summary>Reasoning</summary>
          <Markdown text={message.content} />
        </details>
      );
    case "assistant": {
      const calls = relay.toolCalls.filter(({ id }) => message.toolCalls?.some((call) => call.id === id));
      return (
        <>
          {message.content && <Markdown text={message.content} />}
          {calls.map((call) => (
            <ToolCard
              key={call.id}
              call={call}
              decisions={relay.decisions.filter(({ toolCallId }) => toolCallId === call.id)}
            />
          ))}
        </>
      );
    }
    case "activity": {
      const { a2ui_operations: operations, status, error } = message.content;
      if (status === "failed" && error) return <p className="problem">Surface not shown. {asText(error)}</p>;
      return Array.isArray(operations) ? (
        <Surfaces {...host} operations={operations} />
      ) : (
        <pre>{asText(message.content)}</pre>
      );
    }
    default:
      return null;
  }
}
