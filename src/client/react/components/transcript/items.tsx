import type { Message, UserMessage } from "@ag-ui/core";
import { Fragment, type ReactNode } from "react";
import type { RunView, Subagent } from "../../hooks.ts";
import { Decided } from "../approval/decided.tsx";
import { DECISION_WORDS } from "../approval/words.ts";
import { Activity, Content } from "../content/content.tsx";
import { Card } from "./card.tsx";
import type { Item } from "./outline.ts";
import { ToolCard } from "./tool-card.tsx";

interface Props {
  items: Item[];
  /** Draws the user's own messages. A subagent's are its parent's words, and are drawn as plain text. */
  drawUser?(message: UserMessage): ReactNode;
}

export function Items({ items, drawUser }: Props): ReactNode {
  function draw(item: Item): ReactNode {
    switch (item.kind) {
      case "message":
        return drawUser && item.message.role === "user" ? (
          drawUser(item.message)
        ) : (
          <Said message={item.message} />
        );
      case "call":
        return <ToolCard call={item.call} decisions={item.decisions} />;
      case "subagent":
        return <SubagentItems subagent={item.subagent} items={item.items} />;
      case "ending":
        return <Ending run={item.run} />;
      case "decision": {
        const { tool = "A question", decision } = item.decision;
        return (
          <Card kind="Decision" name={tool} status={decision} words={DECISION_WORDS[decision]}>
            <Decided decision={item.decision} />
          </Card>
        );
      }
    }
  }
  return items.map((item) => <Fragment key={item.key}>{draw(item)}</Fragment>);
}

export function SubagentItems({
  subagent,
  items,
}: {
  subagent: Subagent | undefined;
  items: Item[];
}): ReactNode {
  return (
    <Card kind="Subagent" name={subagent?.name} status={subagent?.status}>
      <Items items={items} />
      {subagent?.error && <p className="relay-problem">{subagent.error}</p>}
    </Card>
  );
}

function Said({ message }: { message: Message }): ReactNode {
  switch (message.role) {
    case "user":
      return <Content content={message.content} mediaType="text/plain" />;
    case "assistant":
      return <Content content={message.content ?? ""} mediaType="text/markdown" />;
    case "reasoning":
      return (
        <details className="relay-reasoning" open>
          <summary>Reasoning</summary>
          <Content content={message.content} mediaType="text/markdown" />
        </details>
      );
    case "activity":
      return <Activity message={message} />;
    default:
      return null;
  }
}

/** Without it, half an answer reads as a whole one. */
function Ending({ run: { status, error } }: { run: RunView }): ReactNode {
  return (
    <p className="relay-ending" data-status={status}>
      <strong>{status === "failed" ? "Failed before the end." : "Stopped before the end."}</strong>{" "}
      {error?.message} {error?.code && <code className="relay-code">({error.code})</code>}
    </p>
  );
}
