import { type KeyboardEvent, type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react";

/** Longer than a double click takes, and than a hand needs to stop. */
const READING_MS = 700;

export interface Choice {
  label: string;
  isPrimary?: boolean;
  choose(): void;
}

interface Props {
  choices: Choice[];
  /** Stands for what is on show. When it changes, the time for reading starts again. */
  shown: string;
  /** An answer is on its way and may already have arrived, so no other can be offered. */
  isBusy: boolean;
  /** Buttons that decide nothing. */
  children?: ReactNode;
}

/** Buttons that take no click or key press which began before what they decide could be read. */
export function DecisionButtons({ choices, shown, isBusy, children }: Props): ReactNode {
  const readableSince = useReadableSince(JSON.stringify([shown, isBusy]));
  const pressedAt = useRef<number>(undefined);
  const isOff = isBusy || readableSince === undefined;

  function noteKey({ repeat, timeStamp }: KeyboardEvent): void {
    // A key that repeats without having gone down here is still held from before.
    pressedAt.current = repeat ? (pressedAt.current ?? 0) : timeStamp;
  }

  function click({ detail, timeStamp }: MouseEvent, { choose }: Choice): void {
    // A screen reader or voice control clicks with no press before it.
    const began = pressedAt.current ?? timeStamp;
    pressedAt.current = undefined;
    // A slow double click can outlast the time for reading.
    if (!isOff && began >= readableSince && detail <= 1) choose();
  }

  return (
    <div className="relay-actions">
      {children}
      {choices.map((choice) => (
        <button
          key={choice.label}
          type="button"
          className={choice.isPrimary ? "relay-button relay-primary" : "relay-button"}
          // `disabled` would drop the focus, and hide a press that begins too early.
          aria-disabled={isOff}
          onPointerDown={({ timeStamp }) => {
            pressedAt.current = timeStamp;
          }}
          onKeyDown={noteKey}
          onClick={(event) => click(event, choice)}
        >
          {choice.label}
        </button>
      ))}
    </div>
  );
}

/** On the clock of events. Undefined until `shown` has stood for a moment in a tab that is in view. */
function useReadableSince(shown: string): number | undefined {
  const [readable, setReadable] = useState<{ shown: string; since: number }>();
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    function restart(): void {
      clearTimeout(timer);
      setReadable(undefined);
      if (!document.hidden)
        timer = setTimeout(() => setReadable({ shown, since: performance.now() }), READING_MS);
    }
    restart();
    document.addEventListener("visibilitychange", restart);
    return () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", restart);
    };
  }, [shown]);
  return readable?.shown === shown ? readable.since : undefined;
}
