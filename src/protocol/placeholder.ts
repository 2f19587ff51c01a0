/** No brackets, quotes or backslashes: it cannot become a Markdown link or break a JSON string. */
export function placeholder(kind: string): string {
  return `‹redacted-${kind}›`;
}

export function hasPlaceholder(text: string): boolean {
  return text.includes("‹redacted-");
}
