import { createParser } from "eventsource-parser";
import { member, parseJson } from "../../base/json.ts";
import { type Answer, describeAnswer, readAnswer, redirectTarget } from "../http.ts";
import type { RelayOptions } from "./options.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const AGENT_PATH = /\/v1\/agents\/([\w-]+)\/*$/;

const CURE_BY_CODE = new Map([
  ["misconfigured", "Set what the message names, and deploy again. docs/configuration.md has every setting."],
  [
    "unauthenticated",
    "Use a token from the relay's identity provider, or mend the relay's auth settings (docs/identity.md). --token-header sends it in another header.",
  ],
  ["token_expired", "Fetch a new token."],
  [
    "forbidden",
    'Use a token with the scopes that the agent needs. If the message asks for an Origin, give --header "Origin: …".',
  ],
  ["rate_limited", "Wait, use another user's token, or raise the limit that the message names."],
  ["unavailable", "Try again. If it lasts, look for fault records in npx wrangler tail."],
]);

/** A check's failure, thrown from wherever it is found. */
export class CheckFailure extends Error {
  readonly cure: string;

  constructor(found: string, cure: string) {
    super(found);
    this.cure = cure;
  }
}

export interface Frame {
  /** The cursor, which not every frame has. */
  id: string | undefined;
  data: string;
  type: unknown;
  /** Milliseconds since the request. */
  at: number;
}

interface Call {
  method?: "POST" | "DELETE";
  body?: object;
  headers?: Record<string, string>;
  /** In place of the user's. `null` sends none. */
  token?: string | null;
}

/** The relay's HTTP API, with no retries: a client that healed a fault would hide it. */
export class RelayApi {
  readonly base: string;
  /** The agent's key, if the URL named one. */
  readonly agent: string | undefined;
  readonly #options: RelayOptions;
  readonly #signal: AbortSignal;

  constructor(options: RelayOptions, signal: AbortSignal) {
    const { origin, pathname } = options.url;
    this.base =
      origin + pathname.replace(AGENT_PATH, "").replace(/\/(copilotkit|health|v1(\/agents)?)?\/*$/, "");
    this.agent = AGENT_PATH.exec(pathname)?.[1];
    this.#options = options;
    this.#signal = signal;
  }

  async ask(path: string, call: Call = {}): Promise<Answer> {
    return readAnswer(await this.#fetch(path, call), MAX_BYTES);
  }

  /** The body of an answer that must be a success. */
  async json(path: string, call: Call = {}): Promise<unknown> {
    const answer = await this.ask(path, call);
    if (answer.status >= 300 || answer.json === undefined) throw this.failure(answer);
    return answer.json;
  }

  async *frames(path: string, call: Call = {}): AsyncGenerator<Frame> {
    const sentAt = performance.now();
    const response = await this.#fetch(path, {
      ...call,
      headers: { Accept: "text/event-stream", ...call.headers },
    });
    if (!response.ok || !/^text\/event-stream/i.test(response.headers.get("Content-Type") ?? ""))
      throw this.failure(await readAnswer(response));
    const frames: Frame[] = [];
    let at = 0;
    let size = 0;
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: ({ id, data }) => frames.push({ id, data, type: member(parseJson(data), "type"), at }),
    });
    for await (const chunk of response.body ?? []) {
      at = performance.now() - sentAt;
      size += chunk.length;
      if (size > MAX_BYTES)
        throw new CheckFailure("The stream passed 64 MiB.", "Give a --prompt that gets a shorter answer.");
      parser.feed(decoder.decode(chunk, { stream: true }));
      yield* frames.splice(0);
    }
  }

  failure(answer: Answer): CheckFailure {
    const target = redirectTarget(answer, this.#options.url);
    const cure = target
      ? `It redirects to ${target}. Use the relay's final URL; if that is a login page, give its service token with --header.`
      : CURE_BY_CODE.get(answer.code ?? "");
    const otherwise =
      "Check that this is the relay's URL, and that nothing in front of it blocks the request. For an agent, leave out --token.";
    return new CheckFailure(describeAnswer(answer), cure ?? otherwise);
  }

  #fetch(path: string, { method, body, headers: extra, token = this.#options.token }: Call): Promise<Response> {
    const { tokenHeader = "Authorization", timeoutMs } = this.#options;
    const headers = new Headers({ ...this.#options.headers, ...extra });
    if (body) headers.set("Content-Type", "application/json");
    if (token) headers.set(tokenHeader, /^authorization$/i.test(tokenHeader) ? `Bearer ${token}` : token);
    return fetch(this.base + path, {
      method,
      headers,
      body: body && JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.any([this.#signal, AbortSignal.timeout(timeoutMs)]),
    });
  }
}
