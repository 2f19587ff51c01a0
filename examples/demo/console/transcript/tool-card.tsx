import type { ReactNode } from "react";
import type { InterruptDecision, ToolCallView } from "../../../../src/client/react/index.ts";
import { Decided } from "../approval/decided.tsx";
import { DECISION_WORDS } from "../approval/words.ts";
import { Marked } from "../results/marked.tsx";
import { Result } from "../results/result.tsx";

interface Props {
  call: ToolCallView;
  decisions: InterruptDecision[];
}

export function ToolCard({ call, decisions }: Props): ReactNode {
  const decided = decisions.at(-1)?.decision;
  // A call that was turned down has a result too, and must not read as done.
  const hasFailed = call.result?.error && (!decided || decided === "approved");
  const status = hasFailed ? "failed" : decided ? DECISION_WORDS[decided] : call.status;
  const hasArguments = call.arguments !== "" && call.arguments !== "{}";
  return (
    <details className="card" open>
      <summary>
        <span className="kind">Tool</span> <code>{call.name}</code>
        <span className="badge" data-status={status}>
          {status}
        </span>
      </summary>
      <div className="card-body">
        {hasArguments && (
          <code className="muted">
            <Marked text={call.arguments} />
          </code>
        )}
        {decisions.map((decision) => (
          <Decided key={decision.interruptId} decision={decision} />
        ))}
        {call.result?.error && <p className="problem">{call.result.error}</p>}
        {call.result && <Result message={call.result} />}
      </div>
    </details>
  );
}
