import type { ReactNode } from "react";
import { Decided } from "../approval/decided.tsx";
import { Content } from "../content/content.tsx";
import { RevealedArguments } from "../content/revealed.tsx";
import { asText } from "../json.ts";
import { Card } from "./card.tsx";
import type { CallItem } from "./outline.ts";

const WORDS: Record<string, string> = { succeeded: "done", unknown: "outcome unknown" };

export function ToolCard({ call, decisions }: CallItem): ReactNode {
  const { name, outcome, result } = call;
  const words = WORDS[outcome] ?? outcome;
  const isApproved = decisions.at(-1)?.decision === "approved";
  return (
    <Card kind="Tool" name={name} status={outcome} words={isApproved ? `approved, ${words}` : words}>
      <Arguments text={call.arguments} />
      {decisions.map((decision) => (
        <Decided key={decision.interruptId} decision={decision} />
      ))}
      {outcome === "unknown" ? (
        <p className="relay-notice">
          The run ended without a result. It may have been done, so check before asking again.
        </p>
      ) : (
        result && (
          <>
            {result.error && <p className="relay-problem">{result.error}</p>}
            <Content
              content={result.content}
              mediaType={asText(result.metadata?.contentType ?? "application/json")}
            />
          </>
        )
      )}
    </Card>
  );
}

function Arguments({ text }: { text: string }): ReactNode {
  if (text === "" || text === "{}") return null;
  return (
    <code className="relay-code relay-muted" dir="ltr" translate="no">
      <RevealedArguments text={text} />
    </code>
  );
}
