import type { ReactNode } from "react";
import { hasCode } from "../../../error.ts";
import type { RelayView } from "../../hooks.ts";
import { Problem } from "../problem.tsx";
import { lookUp } from "../scope.ts";

/** What a user means to send. State, context and tools are the app's, and only its developer can mend them. */
const DROPPED_WORDS = { attachment: "A file", message: "A message", a2uiAction: "Your action" };

/** What has no place of its own in the transcript. */
export function Notices({ relay }: { relay: RelayView }): ReactNode {
  const { threadStatus, connection, dropped } = relay;
  const isCutOff = connection.state === "reconnecting" || connection.state === "failed";
  const drops = dropped.flatMap(({ kind, name, reason }) => {
    const what = lookUp(DROPPED_WORDS, kind === "forwardedProps" ? name : kind);
    return what ? `${what} did not reach the agent: ${reason}.` : [];
  });
  return (
    <>
      {threadStatus === "loading" && (
        <p className={isCutOff ? "relay-notice" : "relay-loading"}>
          {isCutOff ? "This conversation cannot be loaded without a connection." : "Loading…"}
        </p>
      )}
      {threadStatus === "erased" && <p className="relay-notice">This conversation was deleted.</p>}
      {[...new Set(drops)].map((words) => (
        <p key={words} className="relay-notice">
          {words}
        </p>
      ))}
      {!isShownElsewhere(relay) && <Problem error={relay.error} />}
    </>
  );
}

function isShownElsewhere({ error, runs, queued, pendingInterrupts, threadStatus }: RelayView): boolean {
  if (threadStatus === "erased" && hasCode(error, "not_found")) return true;
  if (error instanceof Error && error.message === runs.at(-1)?.error?.message) return true;
  return [...queued, ...pendingInterrupts].some((failed) => failed.error === error);
}
