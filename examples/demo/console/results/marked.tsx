import { Children, createElement, type ReactNode } from "react";

export const PLACEHOLDER = /(‹redacted-[\w-]+›)/g;

/** Plain text, with the relay's placeholders highlighted. */
export function Marked({ text }: { text: string }): ReactNode {
  // Splitting on a group leaves the matches at the odd places.
  const pieces = text
    .split(PLACEHOLDER)
    .map((piece, index) => (index % 2 ? createElement("mark", null, piece) : piece));
  return createElement("span", null, ...pieces);
}

export function MarkedParagraph({ children }: { children?: ReactNode }): ReactNode {
  return (
    <p>{Children.map(children, (child) => (typeof child === "string" ? <Marked text={child} /> : child))}</p>
  );
}
