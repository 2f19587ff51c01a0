import { type ReactNode, useEffect, useReducer } from "react";
import { when } from "./words.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** It only informs: the device's clock may be wrong, so the relay decides whether an answer is in time. */
export function Expiry({ at }: { at: string }): ReactNode {
  const [, tick] = useReducer((ticks: number) => ticks + 1, 0);
  const leftMs = Date.parse(at) - Date.now();
  useEffect(() => {
    if (!(leftMs > 0)) return;
    const timer = setTimeout(tick, leftMs % MINUTE_MS || MINUTE_MS);
    return () => clearTimeout(timer);
  });
  const time = <time dateTime={at}>{when(at)}</time>;
  if (leftMs <= 0) return <strong>Expired {time}.</strong>;
  if (!(leftMs < HOUR_MS)) return <>Expires {time}.</>;
  const minutes = Math.floor(leftMs / MINUTE_MS);
  return (
    <time dateTime={at} title={when(at)}>
      Expires in {minutes > 0 ? `${minutes} min` : "under a minute"}.
    </time>
  );
}
