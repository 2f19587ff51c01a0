import type { ReactNode } from "react";
import type { Approval } from "../../../../wire/approvals.ts";
import { layOut } from "../json.ts";

type Call = NonNullable<Approval["tool"]>;

/** One call, or several that one answer decides. */
export interface Calls {
  tool?: Call | null | undefined;
  tools?: Call[] | undefined;
}

const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

export function callsOf({ tool, tools = [] }: Calls): Call[] {
  return tool ? [tool] : tools;
}

export function RecordedCalls({ calls, caption }: { calls: Call[]; caption?: string }): ReactNode {
  return [...calls.entries()].map(([position, call]) => (
    <div key={position} className="relay-call">
      <span className="relay-kind">{caption ?? "As recorded by the relay"}</span>
      <strong>{reveal(call.name)}</strong>
      <pre className="relay-code" dir="ltr" translate="no">
        {reveal(layOut(call.arguments))}
      </pre>
    </div>
  ));
}

/** A direction override could make one payee or amount read as another. */
function reveal(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
