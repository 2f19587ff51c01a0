import type { RunAgentInput } from "@ag-ui/core";
import { parseJson } from "../base/json.ts";
import {
  type Approval,
  answerAcceptedSchema,
  type Ballot,
  type Decision,
  voteAcceptedSchema,
} from "../wire/approvals.ts";
import { type Thread, threadSchema } from "../wire/threads.ts";
import { Refusal, type Run, readRun } from "./answers.ts";

/** Which thread to use. */
export interface ThreadOptions {
  /** The agent's key. Default: the first one. */
  agent?: string | undefined;
  /** Default: the relay's `threadId`. */
  threadId?: string | undefined;
}

/** Whatever else a client can send with a run, such as `tools`, `state` and `forwardedProps`. */
export interface SendOptions extends ThreadOptions, Partial<Omit<RunAgentInput, "threadId">> {
  headers?: Record<string, string> | undefined;
}

export interface AnswerOptions extends ThreadOptions {
  /** Default: every interrupt that is open, or else every one that waits for approvers. */
  interruptId?: string | undefined;
  /** Default: `{approved: true}` for a yes, and `{approved: false}` for a no. */
  payload?: unknown;
}

/** How an interrupt stands after an answer or a vote. */
export interface Outcome {
  decision: Decision;
  /** What approvers are to vote on, while the decision is `pending`. */
  approval: Approval | undefined;
  /** The run that followed, once nothing else was waited for. It has ended. */
  run: Run | undefined;
}

/** What the users of one relay share. */
export interface TestContext {
  url: string;
  timeoutMs: number;
  defaults(): { agent: string; threadId: string };
  /** For each request that waits for approvers, how its owner learns the outcome. Approvers cannot read the thread. */
  requests: Map<string, () => Promise<Outcome>>;
  /** Throws what one of the test's functions threw as it answered the Worker. */
  rethrow(): void;
  /** Names the requests of the Worker's that nothing answered, or is empty. */
  unanswered(): string;
}

export interface Credentials {
  token: string;
  headers: Record<string, string>;
}

/** A holder of a token. A method that the relay refuses rejects with a `Refusal`, but for `fetch`. */
export class TestUser {
  readonly #context: TestContext;
  readonly #login: () => Promise<Credentials>;
  #credentials: Promise<Credentials> | undefined;

  constructor(context: TestContext, login: () => Promise<Credentials>) {
    this.#context = context;
    this.#login = login;
  }

  /** The JWT, for a client of your own. It lasts an hour. */
  async token(): Promise<string> {
    return (await this.#loggedIn()).token;
  }

  /** Any request, with the token where its `auth` entry looks for it. `path` is like `/v1/me`. */
  async fetch(path: string, init: RequestInit = {}): Promise<Response> {
    const { url, timeoutMs } = this.#context;
    const headers = new Headers((await this.#loggedIn()).headers);
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    const signal = AbortSignal.timeout(timeoutMs);
    return fetch(`${url}/${path.replace(/^\//, "")}`, { signal, redirect: "manual", ...init, headers });
  }

  /** Any route, with JSON in and out. */
  async request(method: string, path: string, body?: unknown): Promise<unknown> {
    return parseJson(await this.#text(method, path, body));
  }

  /** Sends a message, and resolves when its run has ended. With no text, it sends only what `options` has. */
  async send(text?: string, options: SendOptions = {}): Promise<Run> {
    const { agent, threadId, headers, runId = crypto.randomUUID(), messages = [], ...rest } = options;
    const said = text === undefined ? [] : [{ id: crypto.randomUUID(), role: "user", content: text }];
    const target = this.#target({ agent, threadId });
    const input = { ...rest, threadId: target.threadId, runId, messages: [...messages, ...said] };
    return readRun(runId, await this.#text("POST", target.agentPath, input, headers));
  }

  /** The thread, as this user is shown it. */
  thread(options: ThreadOptions = {}): Promise<Thread> {
    return this.#read(this.#target(options).path);
  }

  /** Says yes, as the thread's owner. */
  approve({ payload = { approved: true }, ...options }: AnswerOptions = {}): Promise<Outcome> {
    return this.#answer({ status: "resolved", payload }, options);
  }

  /** Says no, as the thread's owner. */
  deny({ payload = { approved: false }, ...options }: AnswerOptions = {}): Promise<Outcome> {
    return this.#answer({ status: "resolved", payload }, options);
  }

  /** Votes as an approver, on the `approval` that the owner's `approve()` gave. */
  async vote(approval: Approval | undefined, decision: Ballot["decision"] = "approve"): Promise<Outcome> {
    if (!approval) throw new Error("There is no request to vote on: the owner's answer needed no approvers.");
    const { id, argumentsSha256 } = approval;
    const path = `/v1/approvals/${encodeURIComponent(id)}`;
    const vote = voteAcceptedSchema.parse(await this.request("POST", path, { decision, argumentsSha256 }));
    return (
      (await this.#context.requests.get(id)?.()) ?? {
        decision: vote.decision,
        approval: undefined,
        run: undefined,
      }
    );
  }

  async #answer(answer: object, options: AnswerOptions): Promise<Outcome> {
    const { path } = this.#target(options);
    const before = await this.#read(path);
    const ids = options.interruptId === undefined ? answerable(before) : [options.interruptId];
    const answers = [];
    for (const id of ids) {
      const accepted = await this.request("POST", `${path}/interrupts/${encodeURIComponent(id)}`, answer);
      answers.push({ id, ...answerAcceptedSchema.parse(accepted) });
    }
    const last = answers.findLast(({ decision }) => decision === "pending") ?? answers.at(-1);
    if (!last)
      throw new Error(`There is no interrupt to answer. The thread's latest run is ${before.run.status}.`);
    return this.#outcome(path, last.id, before.cursor);
  }

  /** Waits for the run that an answer lets start, so that a test can then ask what the agent got. */
  async #outcome(path: string, interruptId: string, cursor: string): Promise<Outcome> {
    const thread = await this.#read(path);
    const { decisions = [], queued = [] } = thread;
    for (const { approval, interruptId: id } of decisions)
      if (approval) this.#context.requests.set(approval.id, () => this.#outcome(path, id, cursor));
    const answered = decisions.findLast((each) => each.interruptId === interruptId);
    if (!answered) throw new Error(`The thread has no decision on the interrupt ${interruptId}.`);
    const { decision, approval } = answered;
    const runId = answered.runId ?? (answerable(thread).length === 0 ? queued[0]?.runId : undefined);
    if (runId === undefined) return { decision, approval, run: undefined };
    const stream = await this.#text("GET", `${path}/events?${new URLSearchParams({ run: runId, cursor })}`);
    return { decision, approval, run: readRun(runId, stream) };
  }

  async #read(path: string): Promise<Thread> {
    return threadSchema.parse(await this.request("GET", path));
  }

  async #text(method: string, path: string, body?: unknown, extra?: Record<string, string>): Promise<string> {
    const context = this.#context;
    const headers = { "Content-Type": "application/json", ...extra };
    try {
      const response = await this.fetch(path, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      context.rethrow();
      if (!response.ok) throw new Refusal(response.status, text, context.unanswered());
      return text;
    } catch (error) {
      if (!(error instanceof DOMException && error.name === "TimeoutError")) throw error;
      throw new Error(`${method} ${path} did not end within timeoutMs (${context.timeoutMs}).`, {
        cause: error,
      });
    }
  }

  #target(options: ThreadOptions) {
    const defaults = this.#context.defaults();
    const { agent = defaults.agent, threadId = defaults.threadId } = options;
    const agentPath = `/v1/agents/${encodeURIComponent(agent)}`;
    return { threadId, agentPath, path: `${agentPath}/threads/${encodeURIComponent(threadId)}` };
  }

  #loggedIn(): Promise<Credentials> {
    this.#credentials ??= this.#login();
    return this.#credentials;
  }
}

function answerable({ interrupts, decisions = [] }: Thread): string[] {
  if (interrupts.length > 0) return interrupts.map(({ id }) => id);
  return decisions.filter(({ decision }) => decision === "pending").map(({ interruptId }) => interruptId);
}
