import type { Context } from "@ag-ui/core";
import type { JsonObject } from "../../base/json.ts";
import type { AgentService, FromCaller } from "../agent.ts";
import type { HeadersHook } from "../headers.ts";
import type { ApprovalRuleConfig } from "./approvals.ts";
import type { GuardOptions } from "./guard.ts";
import type { Overrides, RunLimits } from "./limits.ts";

/**
 * One agent, and what may pass between it and its clients. Give `url` or `service`.
 * @example
 * {
 *   url: "https://agent.example/",
 *   state: { writable: ["draft"] },
 *   approvals: [{ tool: "send_payment", scopes: ["payments:approve"] }],
 * }
 */
export type AgentConfig = {
  /**
   * The agent's endpoint. With `service`, it is the request's URL at that service.
   * @default none
   */
  url?: string | undefined;
  /**
   * A service binding that serves the agent.
   * @default none
   */
  service?: AgentService | undefined;
  /**
   * `"flat"` translates the snake_case dialect that some guides describe.
   * @default "ag-ui"
   */
  dialect?: "ag-ui" | "flat" | undefined;
  /**
   * Where an agent of the flat dialect takes answers to its interrupts, if not at `url`.
   * @default none
   */
  resumeUrl?: string | undefined;
  /**
   * For `GET /v1/agents`. A2UI surfaces bear this name, or none.
   * @default none
   */
  name?: string | undefined;
  /**
   * For `GET /v1/agents`.
   * @default none
   */
  description?: string | undefined;
  /**
   * An image's URL, for `GET /v1/agents`. A2UI surfaces bear this icon, or none.
   * @default none
   */
  icon?: string | undefined;
  /**
   * What a token needs for every route of this agent.
   * @default []
   */
  scopes?: string[] | undefined;
  /**
   * The `aud` of the assertions that this agent gets.
   * @default `agui-relay:agent:<key>`
   */
  audience?: string | undefined;
  /**
   * Sent to the agent: values, or a function of the caller and the run.
   * @default {}
   * @example
   * headers: { Authorization: `Bearer ${env.AGENT_TOKEN}` }
   */
  headers?: Record<string, string> | HeadersHook | undefined;
  /**
   * The frontend tools that the agent is offered. `"client"` trusts whatever tools the client sends.
   * @default []
   * @example
   * tools: [{ name: "set_theme", description: "Sets the theme", parameters: { type: "object" } }]
   */
  tools?: ToolConfig[] | "client" | undefined;
  /**
   * What clients may see and change of the agent's state.
   * @default each key's own
   * @example
   * state: { writable: ["draft"] }
   */
  state?: StateConfig | undefined;
  /**
   * Context entries for the agent, or a function of the caller. `"client"` trusts whatever the client sends.
   * @default []
   */
  context?: Context[] | "client" | FromCaller<Context[]> | undefined;
  /**
   * The descriptions of the context entries that clients may send.
   * @default []
   */
  clientContext?: string[] | undefined;
  /**
   * The top-level keys of `forwardedProps` that clients may send.
   * @default []
   */
  forwardedProps?: string[] | undefined;
  /**
   * Forwarded properties from the server: an object, or a function of the caller.
   * @default {}
   */
  serverProps?: JsonObject | FromCaller<JsonObject> | undefined;
  /**
   * The files that users may attach.
   * @default each key's own
   * @example
   * attachments: { types: ["image/*", "application/pdf"] }
   */
  attachments?: AttachmentsConfig | undefined;
  /**
   * CopilotKit's suggestions.
   * @default each key's own
   */
  suggestions?: SuggestionsConfig | undefined;
  /**
   * What the routes under `/copilotkit` add for CopilotKit's chat.
   * @default each key's own
   */
  copilotkit?: CopilotKitConfig | undefined;
  /**
   * Whether input that a client may not send is left out, or refuses the run.
   * @default "drop"
   */
  untrusted?: "drop" | "reject" | undefined;
  /**
   * `"new"` sends an agent with its own memory only the new turn. `"prompt"` is for one that reads only the
   * last message.
   * @default "full"
   */
  history?: "full" | "new" | "prompt" | undefined;
  /**
   * With `history` `"new"` or `"prompt"`, sends a cancelled or failed turn again with the next, for an agent
   * that does not keep it.
   * @default false
   */
  forgetsUnfinishedRuns?: boolean | undefined;
  /**
   * What becomes of a message that is sent during a run.
   * @default "reject", or "queue" in edition 2
   */
  whileRunning?: "reject" | "queue" | "interrupt" | undefined;
  /**
   * `"eager"` sends text and reasoning at once, and stores them about once a second. A reset can take that second back.
   * @default "stored"
   */
  delivery?: "stored" | "eager" | undefined;
  /**
   * Names each new thread after its first message, until the user gives it another name.
   * @default false, or true in edition 2
   */
  nameThreads?: boolean | undefined;
  /**
   * Who may approve which calls.
   * @default []
   * @example
   * approvals: [{ tool: "send_payment", scopes: ["payments:approve"], maxAuthAgeSeconds: 300 }]
   */
  approvals?: ApprovalRuleConfig[] | undefined;
  /**
   * Signs only a clear yes, and ends a run that calls a gated tool without asking. Unset, it follows the
   * relay's `strictApprovals`.
   * @default false, or true in edition 2
   */
  strictApprovals?: boolean | undefined;
  /**
   * What is redacted or refused in the agent's output.
   * @default each key's own
   * @example
   * guard: { rules: { emails: ["text", "results"] }, links: ["docs.example"] }
   */
  guard?: GuardOptions | undefined;
  /**
   * Turns generative UI, rich results and frontend tools off.
   * @default false
   */
  plainText?: boolean | undefined;
  /**
   * `false` stores only what clients saw, and the agent gets that as history.
   * @default true
   */
  keepOriginals?: boolean | undefined;
  /**
   * For debugging. Passes `RAW` and `rawEvent` on, which can show the prompt or spell a secret out token by
   * token.
   * @default false
   */
  keepRaw?: boolean | undefined;
  /**
   * Makes each repair of the agent's events an error.
   * @default false
   */
  strict?: boolean | undefined;
  /**
   * This agent's own run limits.
   * @default the relay's
   */
  limits?: Overrides<RunLimits> | undefined;
};

/** A tool that the app runs. */
export type ToolConfig = {
  /** What the agent calls it by. Required. */
  name: string;
  /** What the model is told of it. Required. */
  description: string;
  /**
   * A JSON Schema of its arguments.
   * @default none
   */
  parameters?: JsonObject | undefined;
  /**
   * What a caller needs for the agent to be offered it.
   * @default []
   */
  scopes?: string[] | undefined;
};

/** What clients may see and change of an agent's state. */
type StateConfig = {
  /**
   * The top-level keys that clients may change.
   * @default []
   */
  writable?: string[] | undefined;
  /**
   * A JSON Schema for the object of the writable keys.
   * @default none
   */
  schema?: JsonObject | undefined;
  /**
   * The top-level keys that are never shown. A list replaces the default, which is where LangGraph keeps its
   * prompt.
   * @default ["messages", "tools", "copilotkit", "ag-ui"]
   */
  hidden?: string[] | undefined;
};

/** The files that users may attach to a message. */
type AttachmentsConfig = {
  /**
   * Media types, such as `"image/png"` or `"image/*"`. With none, no file is admitted.
   * @default []
   */
  types?: string[] | undefined;
  /**
   * Hosts that a file's URL may be on, such as `"*.cdn.example"`.
   * @default []
   */
  hosts?: string[] | undefined;
  /**
   * The size of one file. The larger default goes with `store`, in either edition.
   * @default 4_194_304 (4 MiB), or 26_214_400 (25 MiB) in edition 2
   */
  maxBytes?: number | undefined;
  /**
   * Stores each file once, apart from its messages, and allows uploads. Clients get short-lived URLs.
   * @default false, or true in edition 2
   */
  store?: boolean | undefined;
  /**
   * Whether the agent gets a stored file's bytes, up to `limits.inlineFileBytes` in a request, or only its URL.
   * @default "inline"
   */
  deliver?: "inline" | "url" | undefined;
  /**
   * Where the relay is served, for the URLs of files. Without it, that is the origin which requests name.
   * @default none
   */
  baseUrl?: string | undefined;
};

/** What the routes under `/copilotkit` add for CopilotKit's chat. */
type CopilotKitConfig = {
  /**
   * Draws A2UI from tool results and render calls, and tells the model of a pressed button. A surface that the
   * agent sent as an activity, as `A2UIMiddleware` does, is left to the agent.
   * @default false, or true in edition 2
   */
  a2ui?: boolean | undefined;
  /**
   * Answers a refused approval with a notice and the question again. After an HTTP error the chat would be stuck.
   * @default false, or true in edition 2
   */
  refusalsInChat?: boolean | undefined;
};

/** CopilotKit's suggestions, each of which is one call of the agent. */
type SuggestionsConfig = {
  /**
   * If `false`, the route answers `forbidden`.
   * @default true
   */
  enabled?: boolean | undefined;
  /**
   * Your text, added to the relay's prompt.
   * @default ""
   */
  instructions?: string | undefined;
  /**
   * Adds the browser's prompt too.
   * @default false
   */
  clientInstructions?: boolean | undefined;
};
