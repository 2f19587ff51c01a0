import { type ReactNode, useMemo, useState } from "react";
import icon from "./icon.svg";
import { Switches } from "./panels/switches.tsx";
import { usePlace } from "./place.ts";
import { connect } from "./relay/connect.ts";
import { Network } from "./relay/network.ts";
import { Workspace } from "./workspace.tsx";

const PANES = ["Threads", "Chat", "Inspector"];
const network = new Network();

export function App({ agentUrl }: { agentUrl: string }): ReactNode {
  const [{ threadId, persona }, go] = usePlace();
  // Narrow screens show one pane at a time.
  const [pane, setPane] = useState("Chat");
  const link = useMemo(() => connect(agentUrl, { threadId, persona }, network), [agentUrl, threadId, persona]);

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
        <Switches network={network} persona={persona} onPersona={(persona) => go({ persona })} />
      </header>
      <nav className="panes" aria-label="Panes">
        {PANES.map((name) => (
          <button key={name} type="button" aria-pressed={name === pane} onClick={() => setPane(name)}>
            {name}
          </button>
        ))}
      </nav>
      <Workspace key={`${persona.id}/${threadId}`} link={link} user={persona.user} onOpen={open} />
    </div>
  );
}
