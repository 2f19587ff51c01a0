import { CopilotChat, useFrontendTool, useInterrupt } from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";
import { z } from "zod";
import { Account } from "./account.tsx";
import { Approval } from "./approval.tsx";
import { Status } from "./status.tsx";
import { ThreadList } from "./thread-list.tsx";

const ATTACHMENTS = { enabled: true, accept: "image/png,image/jpeg", maxSize: 4 * 1024 * 1024 };
const LABELS = { chatInputPlaceholder: "Try: balance, pay, goal, dark" };

export function App() {
  // The thread's id is in the URL, so that a reload or a second tab opens the same thread.
  const [threadId, setThreadId] = useState(() => location.hash.slice(1) || crypto.randomUUID());
  useEffect(() => history.replaceState(null, "", `#${threadId}`), [threadId]);

  // The agent is told of this tool in the words of relay.json, and only if that names it.
  useFrontendTool({
    name: "set_theme",
    parameters: z.object({ theme: z.enum(["light", "dark"]) }),
    async handler({ theme }) {
      document.documentElement.classList.toggle("dark", theme === "dark");
      return `The theme is ${theme}.`;
    },
  });

  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map((interrupt) => (
          <Approval
            key={interrupt.id}
            interrupt={interrupt}
            onAnswer={(answer) => resolve(answer, interrupt.id)}
          />
        ))}
      </>
    ),
  });

  return (
    <div className="app">
      <aside>
        <ThreadList current={threadId} onOpen={setThreadId} />
        <Account />
      </aside>
      <main>
        <Status />
        <CopilotChat threadId={threadId} attachments={ATTACHMENTS} labels={LABELS} />
      </main>
    </div>
  );
}
