/** One thing to redact. Patterns are RE2 syntax without assertions, so matching is linear. */
export interface Rule {
  /** Named in the placeholder and counted in the audit record. */
  kind: string;
  /** What `exempts` calls its matches, if not by their kind. */
  tag?: string;
  /** What must come just before a match. It is neither hidden nor held back. */
  lead?: string;
  /** What must not come just before a match, though the lead does. */
  unless?: string;
  body: string;
  /** What the next character must be. The end of the text counts as a line break. */
  followedBy?: RegExp;
  /** The end of the text will do, though `followedBy` takes no line break. */
  orEnd?: true;
  /** A match is not hidden, and neither is any other that lies wholly within it: of these kinds, or of any. */
  exempts?: readonly string[] | true;
  /**
   * Ordinary text can look like the start of a match for longer than may be held. Such text is then shown,
   * where that of any other rule is hidden for fear that it is a secret.
   */
  yields?: true;
  /** A last check of a match, for a body whose length is bounded. */
  validate?: (match: string) => boolean;
}
