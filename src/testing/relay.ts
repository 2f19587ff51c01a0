import { exportJWK, generateKeyPair } from "jose";
import type { Config } from "../config/config.ts";
import { ASSERTION_HEADER } from "../protocol/assertion.ts";
import { Script, type ScriptedAgent } from "./agent.ts";
import { type ClaimsOf, Issuers, type LoginOptions } from "./issuers.ts";
import { logIn, type OperatorOptions } from "./login.ts";
import { type ProjectOptions, requireKnownKeys } from "./options.ts";
import { loadProject, type Project } from "./project.ts";
import type { TestContext, TestUser } from "./user.ts";

/** Which Worker to test, and what surrounds it. Every key is optional. */
export interface RelayOptions extends ProjectOptions {
  /** For `auth` entries whose `identify` reads the scopes, the tenant or the login time from claims of its own. */
  claims?: ClaimsOf | undefined;
  /**
   * Answers the Worker's requests to anything but its agents and key sets, by `fetch` or the service `binding`.
   * If it returns nothing, webhooks and the collector answer 200, and everything else 502.
   */
  outbound?:
    | ((request: Request, binding?: string) => Response | undefined | Promise<Response | undefined>)
    | undefined;
  /** How long a user's request may take, its run included. Default 30,000. */
  timeoutMs?: number | undefined;
}

/** A request of the Worker's that was not for an agent or a key set. */
export interface OutboundRequest {
  method: string;
  url: string;
  /** With names in lower case. */
  headers: Record<string, string>;
  body: string;
}

/** Your Worker, running on local workerd with empty storage. */
export interface TestRelay extends AsyncDisposable {
  /** Where its routes are, such as `http://127.0.0.1:41234`. */
  readonly url: string;
  readonly agent: ScriptedAgent;
  /** The thread that users use unless they name another. */
  readonly threadId: string;
  /** Oldest first. Webhooks and spans arrive a moment after their cause. */
  readonly outbound: readonly OutboundRequest[];
  /** What the Worker has printed, such as its audit records. Each line arrives a moment after its cause. */
  readonly logs: readonly string[];
  /** A user, or an approver. The same subject and tenant again is the same person with another token. */
  user(subject?: string, options?: LoginOptions): TestUser;
  /** The holder of a token from an `auth` entry with `actsFor`. */
  operator(subject?: string, options?: OperatorOptions): TestUser;
  /** For the next test: takes a new `threadId`, and forgets scripts and records. Storage and quotas stay. */
  reset(): void;
  /** Stops workerd, and deletes its storage. */
  close(): Promise<void>;
}

const KEYS = "root config env main readyMade vars devVars basePath claims outbound timeoutMs".split(" ");

/**
 * Builds your Worker as `wrangler deploy` would, and runs it with a scripted agent. None of its requests leaves the
 * machine. It rejects if the configuration is invalid. `RELAY_SIGNING_KEY` is made up if it is not set.
 *
 * @example
 * const relay = await startRelay({ env: "staging" });
 * relay.agent.reply(askApproval("send_payment", { amount: 900 }));
 * await relay.user("ada").send("Pay the rent.");
 * await relay.user("ada", { scopes: ["payments:approve"] }).approve();
 * relay.agent.approvals; // [{ tool: "send_payment", arguments: { amount: 900 }, approvers: [] }]
 * await relay.close();
 */
export async function startRelay(options: RelayOptions = {}): Promise<TestRelay> {
  requireKnownKeys(options, KEYS);
  const { privateKey } = await generateKeyPair("ES256", { extractable: true });
  let network: FakeNetwork | undefined;
  const project = await loadProject({
    ...options,
    fallbacks: { RELAY_SIGNING_KEY: JSON.stringify(await exportJWK(privateKey)) },
    outbound: async (request, binding) =>
      (await (network ? network.answer(request, binding) : options.outbound?.(request, binding))) ??
      new Response("Nothing leaves this machine.", { status: 502 }),
  });
  const { config, problem, thrown } = project;
  if (!config) {
    await project.close();
    const cause = thrown && !thrown.includes(String(problem)) ? `\n${thrown}` : "";
    throw new Error(`${problem}${cause}\nA test gives variables and secrets as startRelay({ vars }).`);
  }
  network = new FakeNetwork(config, options);
  return relayOf(project, config, network, options.timeoutMs ?? 30_000);
}

/** Everything that the Worker can reach. */
class FakeNetwork {
  readonly script: Script;
  readonly issuers: Issuers;
  readonly recorded: OutboundRequest[] = [];
  readonly unanswered = new Set<string>();
  /** A failed assertion in one of the test's functions must fail the test, and not only a run. */
  readonly thrown: unknown[] = [];
  readonly #receivers: string[];
  readonly #outbound: RelayOptions["outbound"];

  constructor({ agents, auth, webhooks, telemetry }: Config, { claims, outbound }: RelayOptions) {
    this.script = new Script(agents.values());
    this.issuers = new Issuers(auth, claims);
    this.#receivers = [...webhooks, ...(telemetry ? [telemetry] : [])].map(({ url }) => new URL(url).href);
    this.#outbound = outbound;
  }

  answer(request: Request, binding: string | undefined): Promise<Response | undefined> {
    return this.#route(request, binding).catch((error: unknown) => void this.thrown.push(error));
  }

  async #route(request: Request, binding: string | undefined): Promise<Response | undefined> {
    const { method, url, headers } = request;
    if (headers.has(ASSERTION_HEADER)) return this.script.answer(request);
    const keySet = await this.issuers.keySet(url);
    if (keySet) return keySet;
    this.recorded.push({
      method,
      url,
      headers: Object.fromEntries(headers),
      body: await request.clone().text(),
    });
    const answer = await this.#outbound?.(request, binding);
    if (answer || this.#receivers.includes(url)) return answer ?? Response.json({});
    this.unanswered.add(`${method} ${url.replace(/\?.*/s, "")}`);
    return undefined;
  }
}

function relayOf(project: Project, config: Config, network: FakeNetwork, timeoutMs: number): TestRelay {
  const { url, logs, close } = project;
  const { script, issuers, recorded, unanswered, thrown } = network;
  const [agent = ""] = config.agents.keys();
  let threadId = crypto.randomUUID();
  const context: TestContext = {
    url,
    timeoutMs,
    defaults: () => ({ agent, threadId }),
    requests: new Map(),
    rethrow() {
      if (thrown.length > 0) throw thrown.shift();
    },
    unanswered: () =>
      unanswered.size > 0
        ? `\nThe Worker got 502 for ${[...unanswered].join(", ")}. Answer it in startRelay({ outbound }).`
        : "",
  };
  const logins = { context, issuers, origins: config.origins };
  return {
    url,
    agent: script,
    get threadId() {
      return threadId;
    },
    outbound: recorded,
    logs,
    user: (subject = "test-user", options = {}) => logIn(logins, "users", subject, options),
    operator: (subject = "test-operator", options = {}) => logIn(logins, "operators", subject, options),
    reset() {
      threadId = crypto.randomUUID();
      script.reset();
      recorded.length = 0;
      logs.length = 0;
      thrown.length = 0;
      unanswered.clear();
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
