import { memo, type ReactNode, useSyncExternalStore } from "react";
import type { RelayView } from "../../../../src/client/react/index.ts";
import type { WireEntry, WireLog } from "../relay/wire-log.ts";

export function Inspector({ relay, log }: { relay: RelayView; log: WireLog }): ReactNode {
  const entries = useSyncExternalStore(log.subscribe, log.entries);
  const shown = JSON.stringify([relay.messages.filter(({ role }) => role !== "user"), relay.state]);
  const redactions = Map.groupBy(shown.match(/‹redacted-[\w-]+›/g) ?? [], (placeholder) => placeholder);
  const drops = new Set(relay.dropped.map(({ kind, name, reason }) => `${kind} ${name}: ${reason}`));
  return (
    <div className="inspector">
      <Section title="Shared state">
        <pre className="relay-code">{JSON.stringify(relay.state, null, 2)}</pre>
      </Section>
      <Section title="Redacted from the agent">
        {[...redactions].map(([placeholder, found]) => (
          <p key={placeholder}>
            <mark className="relay-redacted">{placeholder}</mark> × {found.length}
          </p>
        ))}
      </Section>
      <Section title="Dropped from the last request">
        {[...drops].map((words) => (
          <p key={words}>{words}</p>
        ))}
      </Section>
      <Section title="Events, newest first">
        {entries.map((entry) => (
          <EventRow key={entry.key} entry={entry} />
        ))}
      </Section>
    </div>
  );
}

function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section aria-label={title}>
      <h2 className="relay-kind">{title}</h2>
      {Array.isArray(children) && children.length === 0 ? <p className="relay-muted">Nothing.</p> : children}
    </section>
  );
}

const EventRow = memo(function EventRow({ entry }: { entry: WireEntry }): ReactNode {
  return (
    <details className="event">
      <summary>
        <span>{entry.label}</span>
        <span className="relay-muted">{entry.cursor}</span>
      </summary>
      <pre className="relay-code">{JSON.stringify(entry.detail, null, 2)}</pre>
    </details>
  );
});
