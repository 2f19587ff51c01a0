import type { ReactNode } from "react";
import type { ToolCallView } from "../../../../src/client/react/index.ts";
import { Marked } from "../results/marked.tsx";
import { Result } from "../results/result.tsx";

export function ToolCard({ call }: { call: ToolCallView }): ReactNode {
  const status = call.result?.error ? "failed" : call.status;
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
        {call.result?.error && <p className="problem">{call.result.error}</p>}
        {call.result && <Result message={call.result} />}
      </div>
    </details>
  );
}
