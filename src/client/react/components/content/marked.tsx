import { createElement, type ReactNode } from "react";

const PLACEHOLDER = /(‹redacted-[\w-]+›)/;

/** Plain text, with the relay's placeholders highlighted. */
export function Marked({ text }: { text: string }): ReactNode {
  // Splitting on a group leaves the matches at the odd places.
  return text
    .split(PLACEHOLDER)
    .map((piece, index) =>
      index % 2 ? createElement("mark", { key: index, className: "relay-redacted" }, piece) : piece,
    );
}
