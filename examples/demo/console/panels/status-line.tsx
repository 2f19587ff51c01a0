import type { ReactNode } from "react";
import type { ConnectionStatus } from "../../../../src/client/index.ts";
import type { RelayView } from "../../../../src/client/react/index.ts";

const LABELS: Record<ConnectionStatus["state"], string> = {
  idle: "Ready",
  connecting: "Connecting",
  open: "Connected",
  reconnecting: "Reconnecting. Runs go on at the relay",
  failed: "Disconnected",
};

export function StatusLine({
  relay,
  durationMs,
}: {
  relay: RelayView;
  durationMs: number | undefined;
}): ReactNode {
  const { connection, usage, isRunning } = relay;
  return (
    <p className="status muted">
      <span role="status" data-state={connection.state}>
        {isRunning && connection.state === "open" ? "Answering" : LABELS[connection.state]}
      </span>
      <span>
        {usage.inputTokens} tokens in · {usage.outputTokens} out
        {durationMs !== undefined && ` · last run ${(durationMs / 1000).toFixed(1)} s`}
      </span>
    </p>
  );
}
