import type { Rule } from "../redaction/rule.ts";

const NAME =
  "(?i)(?:pass(?:word|wd|phrase)|pwd|secret|(?:api|secret|private)[ _-]?key|(?:access|refresh|auth)[_-]?token)";
const QUOTE = String.raw`\\*["']`;
/** Ordinary words, which name a secret only as a quoted key. */
const QUOTED_NAME = `(?i)["'](?:credentials?|cookie|authorization)`;
const ASSIGNS = String.raw`(?:${QUOTE}|\*\*)?[ \t]{0,3}[:=](?:\*\*)?[ \t]{0,3}`;

/** Printable ASCII, but for what usually ends a value: space, quotes, brackets, `&`, `,`, `;` and `\`. */
const BARE = "[!#-%*+.-:=?-Z^_a-z|~-]";
/** What follows a whole value, as opposed to a longer one, a call or an index. */
const AFTER_BARE = /[^!#-%*+.-:=?-Z^_a-z|~([-]/;
const LONGEST_JUDGED = 96;

const STAND_IN = /^(?:[$%<{*=]|\.\.\.|your[ _-]|x+$|(?:none|null|nil|true|false|undefined|required)$)/i;
const CODE = [
  /^[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+!?$/,
  /^(?:Uint|Int|Float|Base)\d+[A-Z]\w+$/,
  /^(?:[a-zA-Z]+_)*(?:password|passwd|pwd|api_?key|token|\w+_(?:secret|key|hash))$/i,
  /^[a-z]+(?:Password|Key|Secret|Token)$/,
  /^~?\/[\w./-]*$/,
];

/** Rules out what stands for a secret in code and documentation without being one. */
function isLiteral(value: string): boolean {
  const bare = value.replace(/[.:?]+$/, "");
  return !STAND_IN.test(value) && !STAND_IN.test(bare) && !CODE.some((pattern) => pattern.test(bare));
}

/** After a colon or a spaced `=`, an ordinary word is likelier than a password. */
function looksRandom(value: string): boolean {
  return /\d|[!#$%@^+]./.test(value) && isLiteral(value);
}

function quoted(quote: string): Rule {
  return {
    kind: "password",
    lead: String.raw`(?:${NAME}${ASSIGNS}|${QUOTED_NAME}${ASSIGNS})\\*${quote}`,
    body: String.raw`[^\s${quote}),;+\\‹][^\n${quote}]{2,${LONGEST_JUDGED}}`,
    followedBy: new RegExp(String.raw`[${quote}\\]`),
    validate: (value) => !STAND_IN.test(value),
  };
}

const TOKEN = "[A-Za-z0-9._~+/=-]";
const AFTER_TOKEN = /[^A-Za-z0-9._~+/=(-]/;

function isOpaque(value: string): boolean {
  return /\d/.test(value) && !value.startsWith("0x") && isLiteral(value);
}

function tokenAfter(lead: string, shortest: number, validate: (value: string) => boolean): Rule[] {
  return [
    { kind: "token", lead, body: `${TOKEN}{${shortest},${LONGEST_JUDGED}}`, followedBy: AFTER_TOKEN, validate },
    { kind: "token", lead, body: `${TOKEN}{${LONGEST_JUDGED + 1},}` },
  ];
}

/** Credentials that have no shape of their own, and are known by what stands before them. */
export const CONTEXTUAL_RULES: readonly Rule[] = [
  { kind: "password", lead: String.raw`://[^\s/:@"]*:`, body: "[!#-.0-;=?-~]+", followedBy: /@/ },
  {
    kind: "password",
    lead: `${NAME}=`,
    body: `${BARE}{4,${LONGEST_JUDGED}}`,
    followedBy: AFTER_BARE,
    validate: isLiteral,
  },
  {
    kind: "password",
    lead: `${NAME}${ASSIGNS}`,
    body: `${BARE}{6,${LONGEST_JUDGED}}`,
    followedBy: AFTER_BARE,
    validate: looksRandom,
  },
  { kind: "password", lead: `${NAME}${ASSIGNS}(?:${QUOTE})?`, body: `${BARE}{${LONGEST_JUDGED + 1},}` },
  quoted('"'),
  quoted("'"),
  ...tokenAfter("(?i)bearer +", 8, (value) => isOpaque(value) || (value.length >= 20 && isLiteral(value))),
  ...tokenAfter(`(?i)token(?:=|${ASSIGNS}${QUOTE})`, 16, isOpaque),
  {
    kind: "password",
    lead: `(?i)authorization${ASSIGNS}(?:${QUOTE})?(?:basic|token) +`,
    body: "[A-Za-z0-9+/=]{8,}",
  },
];
