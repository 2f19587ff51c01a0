import type { Rule } from "../redaction/rule.ts";

const NAME =
  "(?i)(?:pass(?:word|wd|phrase)|[_-]pass|pwd|secret|(?:api|secret|private|account)[ _-]?key|(?:access|refresh|auth)[_-]?token|密码|パスワード|비밀번호)(?:_(?:prod|dev|test|staging|base|\\d))?";
/** Ordinary words, which name a secret only as a quoted key. */
const QUOTED_NAME = `(?i)["'](?:credentials?|cookie|authorization)`;
const QUOTE = String.raw`\\*["'\x60]`;
const ASSIGNS = String.raw`(?:${QUOTE}|\*\*)?[ \t]*(?::=|=>|[:=])(?:\*\*)?[ \t]*`;
/** A tag, a table cell or a sentence, where the value must also look random. */
const INTRODUCES = String.raw`${ASSIGNS}|>|\** *\| *\x60?| is:? +\x60?`;

/** Printable ASCII and accented letters, but for what usually ends a value: space, quotes, brackets, `&,;\|`. */
const BARE = "[!#-%*+.-:=?-Z^_a-z~À-ɏ-]";
/** What follows a whole value, as opposed to a longer one, a call or an index. */
const AFTER_BARE = /[^!#-%*+.-:=?-Z^_a-z~À-ɏ([-]/;
const LONGEST_JUDGED = 96;
const upToJudged = (chars: string, shortest: number): string => `${chars}{${shortest},${LONGEST_JUDGED}}`;

const STAND_IN = [
  /^(?:\$(?:[A-Z_][A-Z\d_]*|[a-z_]+)$|\$[{(]|%[\w()]+%?$|[<{=]|\*+$|\.\.\.)/,
  /^(?:your[ _-]|x+$|\d+-[a-z]+$|(?:none|null|nil|true|false|undefined|required|include|omit|same-origin)$)/i,
];
const CODE = [
  /^[A-Za-z_]+\d?(?:\??\.(?:[A-Za-z_]+\d?|[A-Z\d_]+))+!?$/,
  /^[A-Za-z_.]+[([](?:["'[(]|[\w.]*[)\],]|$)/,
  /^(?:Uint|Int|Float|Base)\d+[A-Z]\w+$/,
  /^(?:[a-z]+_)*(?:password|passwd|pwd?|api_?key|token|secret|[a-z]+_(?:key|hash))(?:_[a-z]+)*$/i,
  /^[a-z]+(?:[A-Z][a-z]+)*(?:Password|Key|Secret|Token)\d?$/,
  /^~?\/[\w./-]*$/,
];

const isStandIn = (value: string): boolean => STAND_IN.some((pattern) => pattern.test(value));

/** Rules out what stands for a secret in code and documentation without being one. */
function isLiteral(value: string): boolean {
  const bare = value.replace(/[.:?,;]+$/, "");
  return !isStandIn(value) && !isStandIn(bare) && !CODE.some((pattern) => pattern.test(bare));
}

/** After a colon or a spaced `=`, an ordinary word is likelier than a password. */
function looksRandom(value: string): boolean {
  return /\d|[!#$%@^+]./.test(value) && isLiteral(value);
}

function bare(lead: string, shortest: number, validate: (value: string) => boolean): Rule {
  return { kind: "password", lead, body: upToJudged(BARE, shortest), followedBy: AFTER_BARE, validate };
}

function quoted(quote: string, validate: (value: string) => boolean): Rule {
  return {
    kind: "password",
    lead: String.raw`(?:${NAME}${ASSIGNS}|${QUOTED_NAME}${ASSIGNS})\\*${quote}`,
    body: String.raw`[^\s${quote}),;+\\‹]${upToJudged(String.raw`[^\n${quote}]`, 2)}`,
    followedBy: new RegExp(String.raw`[${quote}\\]`),
    validate,
  };
}

const TOKEN = "[A-Za-z0-9._~+/=-]";
const AFTER_TOKEN = /[^A-Za-z0-9._~+/=(-]/;

function isOpaque(value: string): boolean {
  return /\d/.test(value) && !value.startsWith("0x") && isLiteral(value);
}

function tokenAfter(lead: string, shortest: number, validate: (value: string) => boolean): Rule[] {
  return [
    { kind: "token", lead, body: upToJudged(TOKEN, shortest), followedBy: AFTER_TOKEN, validate },
    { kind: "token", lead, body: `${TOKEN}{${LONGEST_JUDGED + 1},}` },
  ];
}

/** Credentials that have no shape of their own, and are known by what stands before them. */
export const CONTEXTUAL_RULES: readonly Rule[] = [
  {
    kind: "password",
    lead: String.raw`://[^\s/:@"]*:`,
    body: String.raw`(?:[!#%-)+-.0-;=@-z|-~]|[$*][a-z\d])[!#-.0-;=@-~]*`,
    followedBy: /@/,
  },
  bare(`${NAME}=`, 4, isLiteral),
  bare(`${NAME}(?:${INTRODUCES})|--password +| (?:-u|--user) ["']?[\\w.@-]+:`, 6, looksRandom),
  {
    // Outside a query string, an unspaced value runs to the next space, whatever signs are in it.
    kind: "password",
    lead: String.raw`[\s"'\x60][\w.-]*(?:${NAME})=`,
    body: upToJudged("[!#-&(-_a-~]", 6),
    followedBy: /[\s"'`]/,
    validate: (value) => looksRandom(value) && !/[&;,]\w+=|[,;)]$/.test(value),
  },
  { kind: "password", lead: `${NAME}${ASSIGNS}(?:${QUOTE})?`, body: `${BARE}{${LONGEST_JUDGED + 1},}` },
  quoted('"', (value) => !isStandIn(value)),
  quoted("'", (value) => !isStandIn(value)),
  quoted("`", looksRandom),
  ...tokenAfter(
    `(?i)bearer +(?:${QUOTE})?`,
    8,
    (value) => isOpaque(value) || (value.length >= 20 && isLiteral(value)),
  ),
  ...tokenAfter(`(?i)token${ASSIGNS}(?:${QUOTE})?`, 16, isOpaque),
  ...tokenAfter(String.raw`(?i)cookie: (?:[^\s=]+=[^\s;]*; )*[^\s=]+=`, 12, isOpaque),
  ...tokenAfter(
    `(?i)authorization${ASSIGNS}(?:${QUOTE})?(?:basic|token) +`,
    8,
    (value) => !/^[a-z.]+$/.test(value),
  ),
];
