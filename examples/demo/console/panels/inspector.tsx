import { memo, type ReactNode } from "react";
import type { RelayView } from "../../../../src/client/react/index.ts";
import { asText } from "../json.ts";
import type { Wire, WireEntry } from "../relay/wire-log.ts";
import { PLACEHOLDER } from "../results/marked.tsx";

export function Inspector({ relay, wire }: { relay: RelayView; wire: Wire }): ReactNode {
  const shown = JSON.stringify([relay.messages.filter(({ role }) => role !== "user"), relay.state]);
  const redactions = [...Map.groupBy(shown.match(PLACEHOLDER) ?? [], (placeholder) => placeholder)];
  return (
    <aside className="inspector" aria-label="Inspector">
      <section aria-label="Shared state">
        <h2>Shared state</h2>
        <pre>{asText(relay.state)}</pre>
      </section>
      <section aria-label="Redactions">
        <h2>Redacted from the agent</h2>
        {redactions.length === 0 && <p className="muted">Nothing so far.</p>}
        {redactions.map(([placeholder, found]) => (
          <p key={placeholder}>
            <mark>{placeholder}</mark> × {found.length}
          </p>
        ))}
      </section>
      <section aria-label="Drops">
        <h2>Dropped from the client</h2>
        {wire.drops.length === 0 && <p className="muted">Nothing so far.</p>}
        {wire.drops.map(({ key, what, reason }) => (
          <p key={key}>
            <code>{what}</code> <span className="muted">{reason}</span>
          </p>
        ))}
      </section>
      <section aria-label="Events">
        <h2>Events, newest first</h2>
        <p className="muted">
          Cursor <code>{wire.cursor ?? "none"}</code>
        </p>
        {wire.entries.map((entry) => (
          <EventRow key={entry.key} entry={entry} />
        ))}
      </section>
    </aside>
  );
}

const EventRow = memo(function EventRow({ entry }: { entry: WireEntry }): ReactNode {
  return (
    <details className="event">
      <summary>
        <span>{entry.label}</span>
        <span className="muted">{entry.cursor}</span>
      </summary>
      <pre>{asText(entry.detail)}</pre>
    </details>
  );
});
