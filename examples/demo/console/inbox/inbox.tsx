import { type MouseEvent, type ReactNode, useState } from "react";
import type { Vote } from "../../../../src/client/approvals/index.ts";
import { RecordedCall } from "../approval/call.tsx";
import { Votes } from "../approval/decided.tsx";
import { isFirstClick, useReadable } from "../approval/use-readable.ts";
import { when, whoIsNeeded } from "../approval/words.ts";
import { describeError } from "../relay/connect.ts";
import { type InboxView, keyOf, type Request } from "./use-inbox.ts";

const COMMENT_CHARS = 2000;

export function InboxPane({ inbox: { requests, problem, decide } }: { inbox: InboxView }): ReactNode {
  // Any change to the list can move another request under the pointer.
  const layout = requests?.map(({ approval, outcome }) => [keyOf(approval), approval.votes.length, outcome]);
  const isReadable = useReadable(JSON.stringify([layout, problem]));
  return (
    <section className="inbox" aria-label="Inbox">
      <h2>Requests for your approval</h2>
      {problem && (
        <p className="problem" role="alert">
          {problem}
        </p>
      )}
      {requests?.length === 0 && (
        <p className="muted">Nothing waits for you. A manager sees other people's large payments here.</p>
      )}
      {requests?.map((request) => (
        <RequestCard key={keyOf(request.approval)} request={request} isReadable={isReadable} decide={decide} />
      ))}
    </section>
  );
}

interface Props extends Pick<InboxView, "decide"> {
  request: Request;
  isReadable: boolean;
}

function RequestCard({ request: { approval, outcome }, isReadable, decide }: Props): ReactNode {
  const [comment, setComment] = useState("");
  const [isSent, setSent] = useState(false);
  const [problem, setProblem] = useState<string>();
  const disabled = isSent || !isReadable;

  async function vote(click: MouseEvent, decision: Vote["decision"]): Promise<void> {
    if (!isFirstClick(click)) return;
    setSent(true);
    setProblem(undefined);
    await decide(approval, decision, comment.trim()).catch((error: unknown) =>
      setProblem(describeError(error)),
    );
    setSent(false);
  }

  return (
    <article className="card column">
      <header>
        <h3>{approval.requester} asks</h3>
        <p className="muted">
          Asked {when(approval.requestedAt)}.
          {!outcome && ` Expires ${when(approval.expiresAt)}. Needs ${whoIsNeeded(approval)}.`}
        </p>
      </header>
      {(approval.tool ? [approval.tool] : (approval.tools ?? [])).map((call, position) => (
        <RecordedCall key={position} call={call} />
      ))}
      {approval.original && (
        <p>
          Edited by the requester from <code>{approval.original.map((call) => call.arguments).join(", ")}</code>
        </p>
      )}
      {approval.question && <q>{approval.question}</q>}
      <Votes votes={approval.votes} />
      <p aria-live="polite" className="outcome">
        {outcome ?? (isSent ? "Your decision is on its way." : "")}
      </p>
      {!outcome && (
        <>
          <label className="field">
            Comment for {approval.requester}
            <input
              autoComplete="off"
              maxLength={COMMENT_CHARS}
              value={comment}
              onChange={({ target }) => setComment(target.value)}
            />
          </label>
          {problem && (
            <p className="problem" role="alert">
              {problem}
            </p>
          )}
          <div className="row actions">
            <button type="button" disabled={disabled} onClick={(click) => vote(click, "deny")}>
              Deny
            </button>
            <button
              type="button"
              className="primary"
              disabled={disabled}
              onClick={(click) => vote(click, "approve")}
            >
              Approve
            </button>
          </div>
        </>
      )}
    </article>
  );
}
