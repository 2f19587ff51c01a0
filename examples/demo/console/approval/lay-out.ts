const TOKENS = /"(?:\\.|[^"\\])*"|\{\}|\[\]|[{}[\],:]|\s+/g;
const INVISIBLE = /\p{Cf}/gu;

/** Indents JSON text without parsing it, which would round large numbers and hide a repeated key. */
export function layOut(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 12))}`;
  const indented = json.replace(TOKENS, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
  // A direction override could make one payee or amount read as another.
  return indented.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
