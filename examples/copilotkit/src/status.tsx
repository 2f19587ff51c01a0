import { useCopilotKit } from "@copilotkit/react-core/v2";
import { reconnectAgents } from "agui-relay/copilotkit";
import { useEffect, useState } from "react";

/** Keeps the chat connected, and says when it is not or when a run has failed. */
export function Status() {
  const { copilotkit } = useCopilotKit();
  const [isReconnecting, setReconnecting] = useState(false);
  const [problem, setProblem] = useState<string>();

  useEffect(
    () => reconnectAgents(copilotkit, { onStatus: ({ state }) => setReconnecting(state === "reconnecting") }),
    [copilotkit],
  );

  useEffect(() => {
    const { unsubscribe } = copilotkit.subscribe({
      onAgentRunStarted: () => setProblem(undefined),
      onRuntimeConnectionStatusChanged: ({ status }) => {
        if (status === "connected") setProblem(undefined);
      },
      onError({ error, context }) {
        // The relay explains a refused answer in the chat itself.
        if (!context.event?.metadata?.relay?.refused) setProblem(error.message);
      },
    });
    return unsubscribe;
  }, [copilotkit]);

  return (
    <p role="status" className="status">
      {isReconnecting ? "Reconnecting. What you type will be sent." : problem}
    </p>
  );
}
