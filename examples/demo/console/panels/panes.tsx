import type { ReactNode } from "react";
import type { Inbox } from "../../../../src/client/approvals/index.ts";
import { InboxPane } from "../inbox/inbox.tsx";
import { useInbox } from "../inbox/use-inbox.ts";
import type { Persona } from "../relay/personas.ts";

const PANES = ["Threads", "Chat", "Inbox", "Inspector"];

interface Props {
  inbox: Inbox;
  persona: Persona;
  pane: string;
  onPane(pane: string): void;
}

/** The tabs, and the inbox, whose count they show. */
export function Panes({ inbox, persona, pane, onPane }: Props): ReactNode {
  const view = useInbox(inbox, persona.isManager || pane === "Inbox");
  const count = view.requests?.filter(({ outcome }) => !outcome).length ?? 0;
  return (
    <>
      <nav className="panes" aria-label="Panes">
        {PANES.map((name) => (
          <button
            key={name}
            type="button"
            name={name}
            aria-pressed={name === pane}
            onClick={() => onPane(name)}
          >
            {name} {name === "Inbox" && count > 0 && <span className="count">{count}</span>}
          </button>
        ))}
      </nav>
      {pane === "Inbox" && <InboxPane inbox={view} />}
    </>
  );
}
