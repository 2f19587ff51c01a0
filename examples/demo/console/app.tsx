import { type ReactNode, useMemo } from "react";
import { Inbox } from "../../../src/client/approvals/index.ts";
import { RelayAgent } from "../../../src/client/index.ts";
import { ApprovalInbox, useInbox } from "../../../src/client/react/index.ts";
import { focusChat } from "./panels/composer.tsx";
import { ThreadList } from "./panels/thread-list.tsx";
import { Top } from "./panels/top.tsx";
import { overCable } from "./relay/network.ts";
import { WireLog } from "./relay/wire-log.ts";
import { useRoute } from "./route.ts";
import { Workspace } from "./workspace.tsx";

export function App({ agentUrl: url }: { agentUrl: string }): ReactNode {
  const [route, go] = useRoute();
  const { threadId, persona, pane } = route;
  const { token, user } = persona;
  // An app needs only `url`, `threadId` and `token`. The rest serves the network switch and the inspector.
  const [agent, log] = useMemo(() => {
    const log = new WireLog();
    const fetch = async (target: string, init: RequestInit): Promise<Response> =>
      log.tap(target, init, await overCable(target, init));
    return [
      new RelayAgent({ url, threadId, token, fetch, maxAttempts: Number.POSITIVE_INFINITY }),
      log,
    ] as const;
  }, [url, threadId, token]);
  const approvals = useMemo(
    () => new Inbox({ url: new URL(url).origin, token, fetch: overCable }),
    [url, token],
  );
  const inbox = useInbox(approvals, { enabled: [pane, persona.home].includes("Inbox"), refreshMs: 2000 });

  function open(threadId: string): void {
    go({ threadId, pane: "Chat" });
    requestAnimationFrame(focusChat);
  }

  return (
    <div className="app" data-pane={pane}>
      <Top route={route} go={go} waiting={inbox.requests?.filter(({ outcome }) => !outcome).length ?? 0} />
      <main>
        <ThreadList agent={agent} user={user} onOpen={open} />
        {pane === "Inbox" && (
          <section className="inbox" aria-label="Inbox">
            <h2>Requests for your approval</h2>
            <p className="relay-muted">A manager sees other people's large payments here.</p>
            <ApprovalInbox inbox={inbox} />
          </section>
        )}
        <Workspace key={`${persona.id}/${threadId}`} agent={agent} log={log} user={user} />
      </main>
    </div>
  );
}
