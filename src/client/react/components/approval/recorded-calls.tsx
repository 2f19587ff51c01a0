import type { ReactNode } from "react";
import type { Approval } from "../../../../wire/approvals.ts";
import { RevealedArguments, reveal } from "../content/revealed.tsx";

type Call = NonNullable<Approval["tool"]>;

/** One call, or several that one answer decides. */
export interface Calls {
  tool?: Call | null | undefined;
  tools?: Call[] | undefined;
}

export function callsOf({ tool, tools = [] }: Calls): Call[] {
  return tool ? [tool] : tools;
}

export function RecordedCalls({ calls, caption }: { calls: Call[]; caption?: string }): ReactNode {
  return [...calls.entries()].map(([position, call]) => (
    <div key={position} className="relay-call">
      <span className="relay-kind">{caption ?? "As recorded by the relay"}</span>
      <strong>{reveal(call.name)}</strong>
      <pre className="relay-code" dir="ltr" translate="no">
        <RevealedArguments text={call.arguments} isIndented />
      </pre>
    </div>
  ));
}
