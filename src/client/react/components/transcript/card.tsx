import type { ReactNode } from "react";
import { reveal } from "../content/revealed.tsx";

interface Props {
  kind: "Tool" | "Subagent" | "Decision";
  name: string | undefined;
  /** For styles. The badge says the same in `words`, so that colour is never the only sign. */
  status: string | undefined;
  words?: string;
  children: ReactNode;
}

export function Card({ kind, name, status, words = status, children }: Props): ReactNode {
  return (
    <details className="relay-card" data-kind={kind.toLowerCase()} open>
      <summary>
        <span className="relay-kind">{kind}</span> <strong dir="auto">{name && reveal(name)}</strong>{" "}
        <span className="relay-badge" data-status={status}>
          {words}
        </span>
      </summary>
      <div className="relay-card-body">{children}</div>
    </details>
  );
}
