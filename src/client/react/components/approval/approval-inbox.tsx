import { type ReactNode, useId, useRef, useState } from "react";
import type { Vote } from "../../../../wire/approvals.ts";
import { reveal } from "../content/revealed.tsx";
import { Problem } from "../problem.tsx";
import { Votes } from "./decided.tsx";
import { DecisionButtons } from "./decision-buttons.tsx";
import { Expiry } from "./expiry.tsx";
import { callsOf, RecordedCalls } from "./recorded-calls.tsx";
import { type InboxRequest, type InboxView, keyOf } from "./use-inbox.ts";
import { when, whoIsNeeded } from "./words.ts";

const COMMENT_CHARS = 2000;

/**
 * Other people's requests, for an approver to decide. Mount it only while it is on show.
 *
 * @example
 * const inbox = useMemo(() => new Inbox({ url, token }), []);
 * return <ApprovalInbox inbox={useInbox(inbox)} />;
 */
export function ApprovalInbox({ inbox: { requests, error, decide } }: { inbox: InboxView }): ReactNode {
  // Any change to the list can move another request under the pointer.
  const layout = requests?.map(({ approval, outcome }) => [keyOf(approval), approval.votes.length, outcome]);
  const shown = JSON.stringify([layout, Boolean(error)]);
  return (
    <div className="relay-inbox relay-stack">
      <Problem error={error} />
      {!requests?.length && <p className="relay-muted">{requests ? "Nothing waits for you." : "Loading…"}</p>}
      {requests?.map((request) => (
        <RequestCard key={keyOf(request.approval)} request={request} shown={shown} decide={decide} />
      ))}
    </div>
  );
}

interface Props extends Pick<InboxView, "decide"> {
  request: InboxRequest;
  shown: string;
}

function RequestCard({ request: { approval, outcome }, shown, decide }: Props): ReactNode {
  const card = useRef<HTMLElement>(null);
  const titleId = useId();
  const [comment, setComment] = useState("");
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>();

  async function vote(decision: Vote["decision"]): Promise<void> {
    // The buttons go once it is decided.
    card.current?.focus({ preventScroll: true });
    setBusy(true);
    setError(undefined);
    await decide(approval, decision, comment.trim()).catch(setError);
    setBusy(false);
  }

  return (
    <article ref={card} className="relay-request relay-stack" aria-labelledby={titleId} tabIndex={-1}>
      <div>
        <h3 id={titleId} className="relay-title">
          <bdi>{reveal(approval.requester)}</bdi> asks
        </h3>
        <p className="relay-muted">
          Asked {when(approval.requestedAt)}.{" "}
          {!outcome && (
            <>
              <Expiry at={approval.expiresAt} /> Needs {whoIsNeeded(approval.needs)}.
            </>
          )}
        </p>
      </div>
      <RecordedCalls calls={callsOf(approval)} />
      <RecordedCalls calls={approval.original ?? []} caption="Before the requester edited it" />
      {approval.question && <q dir="auto">{reveal(approval.question.replace(/[ \r\n]+/g, " "))}</q>}
      <Votes votes={approval.votes} />
      <p className="relay-live" aria-live="polite">
        {outcome ?? (isBusy && "Your decision is on its way.")}
      </p>
      {!outcome && (
        <>
          <label className="relay-field">
            Comment for {reveal(approval.requester)}
            <input
              className="relay-input"
              autoComplete="off"
              maxLength={COMMENT_CHARS}
              value={comment}
              onChange={({ target }) => setComment(target.value)}
            />
          </label>
          <Problem error={error} />
          <DecisionButtons
            choices={[
              { label: "Deny", choose: () => vote("deny") },
              { label: "Approve", choose: () => vote("approve"), isPrimary: true },
            ]}
            shown={shown}
            isBusy={isBusy}
          />
        </>
      )}
    </article>
  );
}
