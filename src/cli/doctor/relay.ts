import { member } from "../../base/json.ts";
import { describeAnswer, explainNetworkError } from "../http.ts";
import { duration, type Finding, fail, ok, type Report } from "../report.ts";
import type { RelayOptions } from "./options.ts";
import { CheckFailure, RelayApi } from "./relay-api.ts";
import { RunChecks } from "./relay-runs.ts";

export async function examineRelay(options: RelayOptions, report: Report): Promise<void> {
  const interruption = new AbortController();
  const api = new RelayApi(options, interruption.signal);
  report.say(
    `This calls the agent behind ${api.base} twice, as the token's user, with the message\n` +
      `${JSON.stringify(options.prompt)}\nThe runs are real: they use its model, and it may use its tools. Nothing is approved.\n` +
      "Each has a new thread, which is erased afterwards. No other thread is touched.\n",
  );

  /** Returns whether the check passed. */
  async function check(name: string, work: () => Promise<string | Finding[]>): Promise<boolean> {
    const result = await work().catch((error) => [explain(name, error, options)]);
    const findings = typeof result === "string" ? [ok(name, result)] : result;
    report.add(...findings);
    return findings.every(({ verdict }) => verdict !== "FAIL");
  }

  // First, so that the token goes to nothing but a relay.
  if (!(await check("Health", () => checkHealth(api)))) return;
  await check("Refusal", () => checkRefusal(api, options.token));
  let agent = "";
  const hasAgent = await check("Token", async () => {
    const subject = member(await api.json("/v1/me"), "subject");
    agent = await chooseAgent(api);
    return `Accepted for ${JSON.stringify(subject)}, who may use the agent "${agent}".`;
  });
  if (!hasAgent) return;

  const runs = new RunChecks(api, agent, options.prompt);
  // The first Ctrl-C skips to the erasure. A second one ends the process.
  process.once("SIGINT", () => interruption.abort());
  if (await check("Run", () => runs.run())) {
    await check("Reconnect", () => runs.reconnect());
    await check("Cancel", () => runs.cancel());
  }
  await check("Erasure", () => runs.erase(new RelayApi(options, new AbortController().signal)));
}

function explain(check: string, error: unknown, { timeoutMs }: RelayOptions): Finding {
  if (error instanceof CheckFailure) return fail(check, error.message, error.cure);
  const name = error instanceof Error ? error.name : "";
  if (name === "AbortError") return fail(check, "Interrupted.", "Run doctor again.");
  if (name === "TimeoutError")
    return fail(
      check,
      `It did not end within ${duration(timeoutMs)}.`,
      "Point doctor at the agent itself, or raise --timeout.",
    );
  const { found, cure } = explainNetworkError(error);
  return fail(check, found, cure);
}

async function checkHealth(api: RelayApi): Promise<string> {
  await api.json("/health", { token: null });
  const answer = await api.ask("/.well-known/jwks.json", { token: null });
  const keys = member(answer.json, "keys");
  if (!Array.isArray(keys) || keys.length === 0) throw api.failure(answer);
  return "It is configured, and serves the keys that agents check.";
}

/** The posts have no messages, so they start nothing even where they are let in. */
async function checkRefusal(api: RelayApi, token: string): Promise<string> {
  const altered = token.replace(
    /\.([\w-])([\w-]*)$/,
    (_, first, rest) => `.${first === "A" ? "B" : "A"}${rest}`,
  );
  for (const [what, given] of [
    ["no token", null],
    ["a wrong signature", altered],
  ] as const) {
    const answer = await api.ask(`/v1/agents/${api.agent ?? "default"}`, {
      method: "POST",
      body: {},
      token: given,
    });
    if (answer.status === 401) continue;
    if (answer.code === undefined || answer.status >= 500 || answer.status === 403) throw api.failure(answer);
    throw new CheckFailure(
      `A request with ${what} got past the token check, to ${describeAnswer(answer)}`,
      "Remove whatever adds a token on the way: a proxy, the Worker's own code or a --header.",
    );
  }
  return "A run with no token, or with a wrong signature, gets 401.";
}

async function chooseAgent(api: RelayApi): Promise<string> {
  const listed = member(await api.json("/v1/agents"), "agents");
  const keys = (Array.isArray(listed) ? listed : []).map((agent) => String(member(agent, "id")));
  const wanted = api.agent ?? (keys.length === 1 ? keys[0] : "default");
  if (wanted !== undefined && keys.includes(wanted)) return wanted;
  if (keys.length === 0)
    throw new CheckFailure("It is accepted, but may use no agent.", "Use a token with an agent's scopes.");
  throw new CheckFailure(
    `It is accepted, and its agents are: ${keys.join(", ")}.`,
    `Name one in the URL, as in ${api.base}/v1/agents/${keys[0]}`,
  );
}
