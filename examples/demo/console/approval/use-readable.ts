import { type MouseEvent, useEffect, useState } from "react";

const READING_MS = 700;

/** False for a moment after `shown` changes, so that a click meant for what was there before decides nothing. */
export function useReadable(shown: string): boolean {
  const [read, setRead] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setRead(shown), READING_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return read === shown;
}

/** A slow double click can outlast that moment. */
export function isFirstClick({ detail }: MouseEvent): boolean {
  return detail <= 1;
}
