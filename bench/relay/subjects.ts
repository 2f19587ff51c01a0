import { DEMO_AUDIENCE, startIdentityProvider } from "../../examples/demo/identity-provider.ts";
import { installInterop } from "../../test/interop/install.ts";
import { keyPair } from "../../test/support/tokens.ts";
import { Answer, startAgent } from "./agent.ts";
import { Thread } from "./client.ts";
import { startProfile } from "./profile.ts";
import { startWorkerd } from "./workerd.ts";

/** Few enough for one user to stay inside the default quotas. */
const THREADS_PER_USER = 15;

/** What a measure can put between the client and the agent. Unless `cold`, each has served a few runs. */
export class Subjects {
  #started = [];

  static async create({ profile }) {
    const [agent, identity, { privateJwk }] = await Promise.all([
      startAgent(),
      startIdentityProvider(),
      keyPair(),
    ]);
    return Object.assign(new Subjects(), { agent, identity, signingKey: JSON.stringify(privateJwk), profile });
  }

  direct() {
    return this.#warmed({ name: "direct", runUrl: this.agent.url, stop() {} });
  }

  async pipe() {
    const worker = await startWorkerd("bench/relay/workers/pipe.ts", {
      variables: { AGENT_URL: this.agent.url },
    });
    return this.#warmed({ ...worker, name: "pipe", runUrl: worker.url });
  }

  async copilotKit() {
    installInterop();
    const worker = await startWorkerd("test/interop/support/copilotkit-worker.ts", {
      variables: { AGENT_URL: this.agent.url, COPILOTKIT_TELEMETRY_DISABLED: "true", DO_NOT_TRACK: "1" },
      flags: ["nodejs_compat"],
    });
    return this.#warmed({
      ...worker,
      name: "CopilotKit",
      runUrl: `${worker.url}/copilotkit/agent/default/run`,
    });
  }

  /** The Worker that wrangler.toml deploys, or the same with meters. */
  async relay({
    edition = 1,
    limits = {},
    agentOptions = {},
    metered = false,
    entry = metered ? "bench/relay/workers/metered.ts" : "src/worker.ts",
    webhooks = [],
    tenants = true,
    variables = {},
    v8Flags = [],
    cold = false,
  } = {}) {
    const { identity } = this;
    const worker = await startWorkerd(entry, {
      variables: {
        AGENT_URL: this.agent.url,
        AUTH_ISSUER: identity.url,
        AUTH_AUDIENCE: DEMO_AUDIENCE,
        AUTH_JWKS_URL: identity.jwksUrl,
        RELAY_SIGNING_KEY: this.signingKey,
        EDITION: String(edition),
        AGENT_OPTIONS: JSON.stringify(agentOptions),
        LIMITS: JSON.stringify(limits),
        WEBHOOKS: JSON.stringify(webhooks),
        ...variables,
      },
      objects: { THREADS: "Thread", OWNERS: "Owner", ...(tenants && { TENANTS: "Tenant" }) },
      v8Flags,
      inspect: this.profile,
    });
    const relay = await this.#warmed({
      ...worker,
      name: "relay",
      runUrl: `${worker.url}/v1/agents/default`,
      cold,
    });
    if (this.profile) {
      // The inspector does not answer until the isolate has had a request.
      await (await fetch(`${worker.url}/health`)).text();
      relay.printProfile = await startProfile(worker.inspector);
    }
    return relay;
  }

  /** Ends those that the last measure started. */
  async stop() {
    for (const subject of this.#started.splice(0)) {
      await subject.printProfile?.();
      await subject.stop();
    }
  }

  async #warmed(subject) {
    let headers = {};
    let threads = 0;
    subject.agent = this.agent;
    // Every subject gets the token, so that requests weigh the same. Unless told, its user has had a run already.
    subject.newThread = async ({ newUser = false, hasRun = !subject.cold } = {}) => {
      if (newUser) threads = 0;
      if (threads++ % THREADS_PER_USER === 0) {
        const token = await (await fetch(`${this.identity.url}/token?user=${crypto.randomUUID()}`)).text();
        headers = { Authorization: `Bearer ${token}` };
        if (hasRun) await new Thread(subject, headers).ask(Answer.of(1));
      }
      return new Thread(subject, headers);
    };
    this.#started.push(subject);
    for (let round = 0; round < (subject.cold ? 0 : 10); round++)
      await (await subject.newThread()).ask(Answer.of(300));
    return subject;
  }
}
