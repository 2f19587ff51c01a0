import { type ReactNode, useState } from "react";
import type { Approval } from "../../../../src/client/react/index.ts";
import { isFirstClick, useReadable } from "./use-readable.ts";
import { when, whoIsNeeded } from "./words.ts";

/** The requester's own request, while approvers decide. */
export function Waiting({
  approval,
  onWithdraw,
}: {
  approval: Approval;
  onWithdraw(): Promise<void>;
}): ReactNode {
  const [isSent, setSent] = useState(false);
  const isReadable = useReadable(approval.id);

  async function withdraw(): Promise<void> {
    setSent(true);
    await onWithdraw();
    setSent(false);
  }

  return (
    <section className="waiting" aria-label="Waiting for approval">
      <p>
        <strong>{approval.tool?.name ?? "Your request"}</strong> waits for {whoIsNeeded(approval)}.{" "}
        <small className="muted">Expires {when(approval.expiresAt)}.</small>
      </p>
      <button
        type="button"
        disabled={isSent || !isReadable}
        onClick={(click) => isFirstClick(click) && withdraw()}
      >
        Withdraw
      </button>
    </section>
  );
}
