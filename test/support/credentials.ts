// Everything here is built at run time, so that no file holds a string shaped like a live credential.
const UPPER = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LETTERS = UPPER + UPPER.toLowerCase();
const DIGITS = "0123456789";
const A = LETTERS + DIGITS;
const U = `${A}_-`;
const H = "0123456789abcdef";
const B = `${A}+/`;

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** One sample of every format, as `{kind, text, secret}`: `secret` is the part of `text` that must not show. */
export function credentials(seed = 1) {
  const random = seededRandom(seed);
  const of = (alphabet, length) =>
    Array.from({ length }, () => alphabet[Math.floor(random() * alphabet.length)]).join("");
  const shaped = (kind, prefix, secret) => ({ kind, text: prefix + secret, secret });
  const within = (kind, before, secret, after = "") => ({ kind, text: before + secret + after, secret });
  const armour = (edge) => `-----${edge} RSA ${"PRIVATE"} KEY-----`;
  return [
    ...["AKIA", "ASIA", "ABIA", "ACCA"].map((prefix) => shaped("aws-key", prefix, of(`${UPPER}234567`, 16))),
    within("aws-secret", "aws_secret_access_key = ", of(B, 40)),
    shaped("bedrock-key", "ABSK", of(B, 132)),
    shaped("google-key", "AIza", of(U, 35)),
    shaped("google-token", "ya29.", of(U, 120)),
    within("azure-secret", `${of(A, 3)}8Q~`, of(`${U}~.`, 33) + of(A, 1)),
    ...["cfk_", "cfut_", "cfat_"].map((prefix) => shaped("cloudflare-token", prefix, of(A, 40) + of(H, 8))),
    ...["proj", "svcacct", "admin"].map((type) =>
      shaped("openai-key", `sk-${type}-`, `${of(U, 58)}T3Blbk${"FJ"}${of(U, 58)}`),
    ),
    shaped("openai-key", "sk-", of(A, 48)),
    ...["api03", "admin01"].map((type) => shaped("anthropic-key", `sk-ant-${type}-`, `${of(U, 93)}AA`)),
    shaped("huggingface-token", "hf_", of(LETTERS, 34)),
    shaped("groq-key", "gsk_", of(A, 52)),
    shaped("perplexity-key", "pplx-", of(A, 48)),
    ...["ghp_", "gho_", "ghu_", "ghr_", "ghs_"].map((prefix) => shaped("github-token", prefix, of(A, 36))),
    shaped("github-token", "github_pat_", of(`${A}_`, 82)),
    shaped("github-token", "ghs_", `${of(U, 120)}.${of(U, 300)}.${of(U, 98)}`),
    shaped("gitlab-token", "glpat-", of(U, 20)),
    shaped("gitlab-token", "glpat-", `${of(U, 40)}.${of(A, 9)}`),
    shaped("npm-token", "npm_", of(A, 36)),
    shaped("pypi-token", `pypi-AgEIcHlw${"aS5vcmc"}`, of(U, 80)),
    shaped("docker-token", "dckr_pat_", of(U, 27)),
    ...["xoxb-", "xoxp-", "xoxe-", "xapp-"].map((prefix) =>
      shaped("slack-token", prefix, `${of(DIGITS, 12)}-${of(DIGITS, 12)}-${of(A, 24)}`),
    ),
    within(
      "slack-webhook",
      "https://hooks.slack.com/services/",
      `T${of(UPPER, 8)}/B${of(UPPER, 8)}/${of(A, 24)}`,
    ),
    ...["sk_live_", "sk_test_", "rk_live_"].map((prefix) => shaped("stripe-key", prefix, of(A, 24))),
    shaped("sendgrid-key", "SG.", `${of(U, 22)}.${of(U, 43)}`),
    shaped("twilio-key", "SK", of(H, 32)),
    shaped("databricks-token", "dapi", of(H, 32)),
    shaped("vault-token", "hvs.", of(U, 95)),
    ...["vcp_", "vci_", "vca_", "vcr_", "vck_"].map((prefix) => shaped("vercel-token", prefix, of(A, 24))),
    shaped("jwt", "eyJ", `${of(U, 30)}.${of(U, 80)}.${of(U, 43)}`),
    within(
      "private-key",
      `${armour("BEGIN")}\nProc-Type: 4,ENCRYPTED\n\n`,
      `${of(B, 64)}\n${of(B, 64)}`,
      `\n${armour("END")}`,
    ),
    within("private-key", `${armour("BEGIN")} `, `${of(B, 64)} ${of(B, 64)}`, ` ${armour("END")}`),
    within("password", "postgres://app:", of(A, 14), "@db.example/app"),
    within("password", "password=", `${of(LETTERS, 12)}`),
    within("password", "Password: ", `${of(LETTERS, 9)}7!x`),
    within("password", 'api_key = "', `${of(LETTERS, 6)} ${of(LETTERS, 6)}`, '"'),
    within("token", "Authorization: Bearer ", `${of(A, 30)}1`),
  ];
}

export const fakeKey = (seed = 1) => credentials(seed).find(({ kind }) => kind === "github-token").text;

/** Whether any eight characters in a row of the secret show. */
export function leaks(output, secret) {
  for (let start = 0; start + 8 <= secret.length; start++)
    if (output.includes(secret.slice(start, start + 8))) return true;
  return false;
}
