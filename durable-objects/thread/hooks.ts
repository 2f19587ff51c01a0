import type { Message } from "@ag-ui/core";
import type { z } from "zod";
import type { Admission } from "../../src/admission/admit.ts";
import type { ServerInput } from "../../src/admission/context.ts";
import type { Drop } from "../../src/admission/dropped.ts";
import { sentUiProps } from "../../src/admission/generative-ui.ts";
import { possiblyResent } from "../../src/admission/withholding.ts";
import { type Fault, RelayError, RunFailure } from "../../src/base/errors.ts";
import { describeIssues } from "../../src/base/issues.ts";
import { jsonEqual } from "../../src/base/json.ts";
import { type Agent, contextSchema } from "../../src/config/agent.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { Config, RunRequest } from "../../src/config/config.ts";
import { jsonObject } from "../../src/config/fields.ts";
import { type HeadersRun, headersSchema } from "../../src/config/headers.ts";
import { tryHook } from "../../src/config/hooks.ts";
import { headerSecrets } from "../../src/guard/rules/own-secrets.ts";
import type { Conversation } from "../../src/protocol/conversation.ts";
import type { AgentHeaders } from "../../src/upstream/request.ts";
import { callHook, checkedResult } from "../call-hook.ts";

export interface CallerInput extends ServerInput {
  headers: AgentHeaders;
}

type RunName = Omit<RunRequest, "messages">;

/** `isAboutMessages` is false if the hook never looked at them. */
async function refusalOf(
  { beforeRun, limits }: Config,
  caller: Caller,
  run: RunName,
  messages: RunRequest["messages"],
): Promise<{ error: RelayError; isAboutMessages: boolean } | undefined> {
  let copy: RunRequest["messages"] | undefined;
  const request = {
    ...run,
    // A copy, so that the hook cannot change what is stored.
    get messages() {
      copy ??= structuredClone(messages);
      return copy;
    },
  };
  const verdict = beforeRun && (await callHook("beforeRun", limits, () => beforeRun(caller, request)));
  if (verdict === undefined || verdict === true) return undefined;
  const message = (typeof verdict === "string" && verdict) || "This run is not allowed.";
  return { error: new RelayError("forbidden", message), isAboutMessages: copy !== undefined };
}

export async function askBeforeRun(
  config: Config,
  caller: Caller,
  { messages, ...run }: RunRequest,
): Promise<void> {
  const refusal = await refusalOf(config, caller, run, messages);
  if (refusal) throw refusal.error;
}

/**
 * Asks `beforeRun` about a run and its new messages. A stock client resends a message that the hook refused, so after
 * a refusal it is asked without the user messages that may be such, and then without those results too. Returns what
 * must be withheld for it to agree.
 */
export async function askAboutAdmission(
  config: Config,
  caller: Caller,
  run: RunName,
  admission: Admission,
  { shown }: Conversation,
  withUrls: (messages: RunRequest["messages"]) => RunRequest["messages"],
): Promise<Drop[]> {
  if (!config.beforeRun) return [];
  const { results, users, rewind, answers, forwardedProps } = admission;
  const kept = rewind?.kept;
  const edit = kept && !jsonEqual(kept.content, shown.message(kept.id)?.content) ? [kept] : [];
  const messages = [...edit, ...results, ...users];
  const isAnswer =
    !rewind &&
    (answers.some(({ decision }) => decision !== "cancelled") || sentUiProps(forwardedProps).length > 0);
  const resent = possiblyResent(admission, isAnswer);
  const resentUsers = resent.filter(({ role }) => role === "user");

  let withheld: Message[] = [];
  for (;;) {
    const asked = messages.filter((message) => !withheld.includes(message));
    const refusal = await refusalOf(config, caller, run, withUrls(asked));
    if (!refusal)
      return withheld.map(({ id }) => ({ kind: "message", name: id, reason: "beforeRun refused it" }));
    const more = [resentUsers, resent].find(({ length }) => length > withheld.length);
    if (!more || !refusal.isAboutMessages) throw refusal.error;
    withheld = more;
  }
}

/** The parts of the agent's request that its configuration makes from the caller. */
export async function callerInput(agent: Agent, caller: Caller, run: HeadersRun): Promise<CallerInput> {
  const resolve = async <Value>(key: string, setting: unknown, schema: z.ZodType<Value>): Promise<Value> => {
    const name = `agents.${agent.key}.${key}`;
    const value =
      typeof setting === "function" ? await callHook(name, agent.limits, () => setting(caller)) : setting;
    return checkedResult(name, value, schema);
  };
  const [headers, context, props] = await Promise.all([
    headersFor(agent, caller, run),
    resolve("context", agent.context === "client" ? [] : agent.context, contextSchema),
    resolve("serverProps", agent.serverProps, jsonObject),
  ]);
  return { headers, context, props };
}

export async function headersFor(
  { key, headers, limits }: Agent,
  caller: Caller,
  run: HeadersRun,
): Promise<AgentHeaders> {
  if (typeof headers !== "function") return headers;
  const name = `agents.${key}.headers`;
  const given = await callHook(name, limits, () => headers(caller, run));
  if (typeof given !== "function") return checkedResult(name, given, headersSchema);
  // A body exists only once its run has begun, when it is too late for a refusal.
  return async (request) => {
    const notCalled = (message: string, fault: Fault): RunFailure =>
      new RunFailure("upstream_unavailable", `${message} The agent was not called.`, undefined, fault);
    const outcome = await tryHook(name, limits, () => given(request));
    if ("fault" in outcome) throw notCalled(outcome.message, outcome.fault);
    const parsed = headersSchema.safeParse(outcome.value);
    if (parsed.success) return parsed.data;
    const error = `It returned: ${describeIssues(parsed.error)}`;
    throw notCalled(`The relay's ${name} hook failed.`, { kind: "hook", where: name, error });
  };
}

/** Headers that are made from the finished request come after its filters, which must hide their credentials too. */
export function onSigning(headers: AgentHeaders, hide: (secrets: string[]) => void): AgentHeaders {
  if (typeof headers !== "function") return headers;
  return async (outgoing) => {
    const signed = await headers(outgoing);
    hide(headerSecrets(signed));
    return signed;
  };
}
