import type { Family, Place } from "../guard.ts";

/**
 * What is redacted or refused in an agent's output and, with `input`, in what users send. A host is written
 * `"cdn.example"` or `"*.example"`, and implies https.
 */
export type GuardOptions = {
  /**
   * Where each built-in rule applies.
   * @default each rule's own
   * @example
   * rules: { emails: ["text", "results"], paths: false }
   */
  rules?: GuardRules | undefined;
  /**
   * Up to 100 patterns of your own to redact.
   * @default []
   * @example
   * patterns: [{ name: "account", pattern: "\\bACC-\\d{8}\\b" }]
   */
  patterns?: GuardPattern[] | undefined;
  /**
   * Up to 1,000 literals that stay, matched by case.
   * @default []
   */
  allow?: string[] | undefined;
  /**
   * `"code"` leaves paths, stack traces and markup in tool results alone.
   * @default none
   */
  preset?: "code" | undefined;
  /**
   * Hosts that links may lead to.
   * @default any
   */
  links?: string[] | undefined;
  /**
   * Hosts that images and media may load from.
   * @default []
   */
  media?: string[] | undefined;
  /**
   * Types of a result's parts, such as `"image/*"`.
   * @default any
   */
  mediaTypes?: string[] | undefined;
  /**
   * The size of one inline part of a result.
   * @default 4_194_304 (4 MiB)
   */
  mediaBytes?: number | undefined;
  /**
   * The size of one HTML or SVG result.
   * @default 1_048_576 (1 Mi)
   */
  markupChars?: number | undefined;
  /**
   * What A2UI surfaces may hold.
   * @default each key's own
   */
  a2ui?: A2uiConfig | undefined;
  /**
   * The requests that MCP Apps may proxy. They go round the agent, so none passes unless it is listed.
   * @default each key's own
   */
  mcpApps?: McpAppsConfig | undefined;
  /**
   * Applies rules to what users send, before anything is stored or reaches the agent.
   * @default none
   * @example
   * input: { rules: ["cards", "credentials"], action: "redact" }
   */
  input?: InputGuardOptions | undefined;
};

/** What is looked for in users' messages, results, state and answers. */
type InputGuardOptions = {
  /**
   * Built-in rules, except `markup`, and the names of your own `patterns`.
   * @default ["cards", "credentials"]
   */
  rules?: (Exclude<Family, "markup"> | (string & {}))[] | undefined;
  /**
   * `"reject"` refuses the request instead. An answer that approves something is refused either way.
   * @default "redact"
   */
  action?: "redact" | "reject" | undefined;
};

/** Where each rule applies: `false` for nowhere, `true` for everywhere, or a list of places. */
type GuardRules = {
  /**
   * Vendors' keys, JWTs, PEM keys, and passwords and signatures in URLs.
   * @default ["text", "arguments", "approvals", "results", "errors", "data"]
   */
  credentials?: boolean | Place[] | undefined;
  /**
   * In JSON, values under keys such as `password` or `apiKey`.
   * @default ["text", "arguments", "approvals", "results", "errors", "data"]
   */
  sensitiveKeys?: boolean | Place[] | undefined;
  /**
   * Card numbers with a valid check digit.
   * @default ["text", "arguments", "results", "errors", "data"]
   */
  cards?: boolean | Place[] | undefined;
  /**
   * US Social Security numbers.
   * @default ["text", "arguments", "results", "errors", "data"]
   */
  ssns?: boolean | Place[] | undefined;
  /**
   * IBANs with valid check digits.
   * @default ["results", "errors"]
   */
  ibans?: boolean | Place[] | undefined;
  /**
   * Email addresses.
   * @default ["results", "errors"]
   */
  emails?: boolean | Place[] | undefined;
  /**
   * Phone numbers.
   * @default ["results", "errors"]
   */
  phones?: boolean | Place[] | undefined;
  /**
   * Private IP addresses, and hosts such as `db.internal`.
   * @default ["results", "errors"]
   */
  privateAddresses?: boolean | Place[] | undefined;
  /**
   * File paths under roots such as `/home`.
   * @default ["results", "errors"]
   */
  paths?: boolean | Place[] | undefined;
  /**
   * Frames of stack traces.
   * @default ["results", "errors"]
   */
  stackTraces?: boolean | Place[] | undefined;
  /**
   * Images, links and HTML that could run or load something. It never changes tool arguments.
   * @default ["text", "arguments", "approvals", "results", "errors", "data"]
   */
  markup?: boolean | Place[] | undefined;
};

/** A pattern of your own to redact. */
type GuardPattern = {
  /** Names the placeholder: up to 40 lower-case letters, digits and dashes. Required. */
  name: string;
  /** In RE2 syntax, with `\b` only at either end and no other anchors. Required. */
  pattern: string;
  /**
   * Where it applies.
   * @default ["text", "arguments", "approvals", "results", "errors", "data"]
   */
  places?: Place[] | undefined;
};

/** What A2UI surfaces may hold. */
type A2uiConfig = {
  /**
   * The ids of the catalogs that a surface may use.
   * @default the official ones
   */
  catalogs?: string[] | undefined;
  /**
   * The components that a surface may use.
   * @default the official ones
   */
  components?: string[] | undefined;
  /**
   * The tools whose arguments are surfaces.
   * @default ["render_a2ui"]
   */
  renderTools?: string[] | undefined;
  /**
   * Allows password fields, and labels that ask for a credential.
   * @default false
   */
  allowCredentialForms?: boolean | undefined;
  /**
   * How large a surface may be.
   * @default each limit's own
   */
  limits?: A2uiLimitsConfig | undefined;
};

/** How large an A2UI surface may be. */
type A2uiLimitsConfig = {
  /**
   * One activity, tool result or render call, as JSON.
   * @default 1_048_576 (1 Mi)
   */
  messageChars?: number | undefined;
  /**
   * Component definitions in one message.
   * @default 2000
   */
  components?: number | undefined;
  /**
   * Components that one surface draws, with its templates expanded.
   * @default 20_000
   */
  renderedComponents?: number | undefined;
  /**
   * A regular expression or an SVG path.
   * @default 4096
   */
  patternChars?: number | undefined;
  /**
   * Data values, components and template rows of the surfaces that one run changes.
   * @default 200_000
   */
  mirrorEntries?: number | undefined;
  /**
   * Steps of judging that a run may take beyond those that the size of its input pays for.
   * @default 1_000_000
   */
  steps?: number | undefined;
  /**
   * An action that comes back, as JSON.
   * @default 32_768 (32 Ki)
   */
  actionChars?: number | undefined;
};

/** The requests that MCP Apps may proxy. */
type McpAppsConfig = {
  /**
   * The tools that an app may call.
   * @default []
   */
  tools?: string[] | undefined;
  /**
   * The exact URIs that an app may read.
   * @default []
   */
  resources?: string[] | undefined;
  /**
   * One request, as JSON.
   * @default 65_536 (64 Ki)
   */
  requestChars?: number | undefined;
};
