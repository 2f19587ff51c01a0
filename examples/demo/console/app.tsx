import { type ReactNode, useMemo, useState } from "react";
import icon from "./icon.svg";
import { Panes } from "./panels/panes.tsx";
import { Switches } from "./panels/switches.tsx";
import { usePlace } from "./place.ts";
import { connect, connectInbox } from "./relay/connect.ts";
import { Network } from "./relay/network.ts";
import type { Persona } from "./relay/personas.ts";
import { Workspace } from "./workspace.tsx";

const network = new Network();

export function App({ agentUrl }: { agentUrl: string }): ReactNode {
  const [{ threadId, persona }, go] = usePlace();
  // Narrow screens show one pane at a time, and wide ones the chat or the inbox between the others.
  const [pane, setPane] = useState(firstPane(persona));
  const link = useMemo(() => connect(agentUrl, { threadId, persona }, network), [agentUrl, threadId, persona]);
  const inbox = useMemo(() => connectInbox(agentUrl, persona, network), [agentUrl, persona]);

  function signIn(persona: Persona): void {
    go({ persona });
    setPane(firstPane(persona));
  }

  function open(threadId: string): void {
    go({ threadId });
    setPane("Chat");
  }

  return (
    <div className="app" data-pane={pane}>
      <header className="top">
        <h1>
          <img src={icon} alt="" width={26} height={26} /> agui-relay <span className="muted">console</span>
        </h1>
        <Switches network={network} persona={persona} onPersona={signIn} />
      </header>
      <Panes key={persona.id} inbox={inbox} persona={persona} pane={pane} onPane={setPane} />
      <Workspace key={`${persona.id}/${threadId}`} link={link} user={persona.user} onOpen={open} />
    </div>
  );
}

function firstPane({ isManager }: Persona): string {
  return isManager ? "Inbox" : "Chat";
}
