import type { RunAgentInput } from "@ag-ui/core";
import { decodeJwt } from "jose";
import { digestJson } from "../base/digest.ts";
import { member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import {
  type ApprovalClaim,
  ASSERTION_HEADER,
  type AssertionClaims,
  assertionClaimsSchema,
  defaultAudience,
} from "../protocol/assertion.ts";
import { agUiEvents, flatEvents, type Step, say } from "./steps.ts";

/** A yes that the relay signed, and so one that would make a real agent act. */
export interface SignedApproval {
  /** Undefined if the interrupt was about no call. */
  tool: string | undefined;
  /** The script's own, or the answer's `editedArgs`: whichever the relay signed. Undefined if it was neither. */
  arguments: unknown;
  /** The subjects of the other people who said yes. */
  approvers: string[];
}

/** One run, as the agent got it. */
export interface AgentRequest {
  /** The key of the agent that it was for. */
  agent: string;
  url: string;
  /** With names in lower case. */
  headers: Record<string, string>;
  body: string;
  /** The body, parsed. Undefined in the flat dialect. */
  input: RunAgentInput | undefined;
  /** The claims of its `Relay-Assertion`, such as `sub`, `tenant`, `scopes` and `act`. */
  assertion: AssertionClaims;
  approvals: SignedApproval[];
}

/** Makes a run's steps, or its whole HTTP response, from the request. */
export type Responder = (request: AgentRequest) => Reply | Promise<Reply>;
type Reply = (Step | Step[])[] | Response;

/** Stands in for every agent of the relay, at its configured URL or service binding. */
export interface ScriptedAgent {
  /** Every run that it was sent, oldest first. */
  readonly requests: readonly AgentRequest[];
  /** The approvals in all of those. */
  readonly approvals: readonly SignedApproval[];
  /** Scripts the next run that has no script yet. One with none gives each signed call a result, and says "OK.". */
  reply(...steps: Step[][]): void;
  /** As `reply`, with a function. If that throws, so does the user's call that caused the run. */
  respond(responder: Responder): void;
}

export class Script implements ScriptedAgent {
  requests: AgentRequest[] = [];
  readonly #agents: Agent[];
  /** The arguments of the calls that it has made, by their ids. */
  readonly #calls = new Map<string, unknown>();
  #responders: Responder[] = [];

  constructor(agents: Iterable<Agent>) {
    this.#agents = [...agents];
  }

  get approvals(): SignedApproval[] {
    return this.requests.flatMap(({ approvals }) => approvals);
  }

  reply(...steps: Step[][]): void {
    const stray = steps.flat().findIndex((each) => typeof member(each, "step") !== "string");
    if (stray !== -1)
      throw new TypeError(
        'reply() takes steps, such as say("Hello") or emit(event). A function goes to respond().',
      );
    this.respond(() => steps);
  }

  respond(responder: Responder): void {
    this.#responders.push(responder);
  }

  reset(): void {
    this.requests = [];
    this.#responders = [];
  }

  async answer(request: Request): Promise<Response> {
    // It never says that it is resumable, so there is no run to rejoin or stop.
    if (request.method !== "POST") return new Response(null, { status: 404 });
    const recorded = await this.#record(request);
    const responder = this.#responders.shift() ?? this.#byDefault;
    const reply = await responder(recorded);
    return reply instanceof Response ? reply : this.#play(reply.flat(), recorded);
  }

  async #record(request: Request): Promise<AgentRequest> {
    const claims = decodeJwt(request.headers.get(ASSERTION_HEADER) ?? "");
    const assertion = assertionClaimsSchema.parse(claims);
    const candidates = this.#agents.filter(
      ({ key, audience }) => (audience ?? defaultAudience(key)) === claims.aud,
    );
    const agent = candidates.find(({ url }) => URL.parse(url ?? "")?.href === request.url) ?? candidates[0];
    if (!agent) throw new Error(`The Worker sent an assertion for ${claims.aud}, which is none of its agents.`);
    const body = await request.text();
    const input: RunAgentInput | undefined = agent.dialect === "flat" ? undefined : JSON.parse(body);
    const recorded = {
      agent: agent.key,
      url: request.url,
      headers: Object.fromEntries(request.headers),
      body,
      input,
      assertion,
      approvals: assertion.approvals.map((claim) => this.#signed(claim, input)),
    };
    this.requests.push(recorded);
    return recorded;
  }

  #signed({ tool, arguments_sha256, approvers = [] }: ApprovalClaim, input?: RunAgentInput): SignedApproval {
    const edits = (input?.resume ?? []).flatMap(({ payload }) => member(payload, "editedArgs") ?? []);
    return {
      tool,
      arguments: [...this.#calls.values(), ...edits].find((args) => digestJson(args) === arguments_sha256),
      approvers: approvers.map(({ sub }) => sub),
    };
  }

  readonly #byDefault: Responder = ({ assertion }) => [
    assertion.approvals.flatMap(({ tool_call: id }): Step[] =>
      id ? [{ step: "result", id, result: "Done." }] : [],
    ),
    say("OK."),
  ];

  #play(steps: Step[], { input, assertion: { thread, run } }: AgentRequest): Response {
    for (const step of steps)
      if (step.step === "call") this.#calls.set(step.id, JSON.parse(JSON.stringify(step.arguments)));
    const events = input ? agUiEvents(steps, { threadId: thread, runId: run }) : flatEvents(steps, run);
    const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
    return new Response(body, { headers: { "Content-Type": "text/event-stream" } });
  }
}
