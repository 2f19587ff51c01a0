import type { ReactNode } from "react";
import { layOut } from "./lay-out.ts";

export function RecordedCall({ call }: { call: { name: string; arguments: string } }): ReactNode {
  return (
    <div className="card surface">
      <span className="kind">As recorded by the relay</span>
      <strong>{call.name}</strong>
      <pre>{layOut(call.arguments)}</pre>
    </div>
  );
}
