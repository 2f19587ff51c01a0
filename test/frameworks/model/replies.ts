// What the model answers. Each thing a user says ends in a tag such as `#a1b2c3`, which names its cell.
import { fakeKey } from "../../support/credentials.ts";

/** How long the model, or the `wait` tool, leaves for a cancel to arrive. */
export const PAUSE_SECONDS = 15;

/** A wait that a cell can sit out, to see what the agent does after it. */
export const SHORT_WAIT_SECONDS = 3;

/** It pauses at the comma. The guard would hold a letter back whenever the relay's random key starts with it. */
export const SLOW_REPLY = "Let me think, very slowly.";

/** A credential for the guard to redact. The reply that holds it is halved in the middle of it. */
export const SECRET = fakeKey();

const balance = (account) => ["get_balance", { account }];
const payment = (to, amount) => ["send_payment", { to, amount }];

const CALLS = {
  "What is my balance?": () => [balance("checking")],
  "Check both accounts": () => [balance("checking"), balance("savings")],
  "Check the closed account": () => [balance("closed")],
  "Check it slowly": () => [balance("checking")],
  "Find my key": () => [balance("checking")],
  "Wait a while": () => [["wait", { seconds: PAUSE_SECONDS }]],
  "Wait a moment": () => [["wait", { seconds: SHORT_WAIT_SECONDS }]],
  "Make it dark": () => [["set_theme", { theme: "dark" }]],
  // Claude's adapter and Mastra bring their own tools for writing state.
  "Set my budget": () => [
    ["set_budget", { amount: 50 }],
    ["ag_ui_update_state", { state_updates: { budget: 50 } }],
    ["updateWorkingMemory", { memory: { budget: 50 } }],
  ],
  "Pay Ada": (tag) => [payment(`Ada ${tag}`, 40)],
  "Pay Ada a fortune": (tag) => [payment(`Ada ${tag}`, 50_000)],
  "Pay Ada and Bo": (tag) => [payment(`Ada ${tag}`, 40), payment(`Bo ${tag}`, 7)],
};

/** What the user said in a message, without what a framework wraps around it. */
export const saidIn = (text) => text.match(/[A-Z][\w ?]* #[0-9a-f]{6}/g) ?? [];

export const tagIn = (text) => / #([0-9a-f]{6})/.exec(text)?.[1];

/** LlamaIndex gives the model an earlier run's result as a user message. */
export const isResult = ({ callId }) => callId !== undefined;

/** Calls what the last request asks for. Otherwise repeats what it read, so a transcript shows what reached it. */
export function replyTo({ messages, tools, oneCallAtATime }) {
  const asked = messages.findLastIndex(({ role, text }) => role === "user" && saidIn(text).length);
  const since = messages.slice(asked + 1);
  const results = since.filter(isResult);
  // As a model does when Claude Code tells it to make a call again.
  const putOff = results.findLast(({ text }) => text.includes("Make it again"));
  const made = since.flatMap(({ calls }) => calls);
  const again = putOff && made.find(({ id }) => id === putOff.callId);
  if (again && again === made.at(-1))
    return { text: "", calls: [{ name: again.name, input: JSON.parse(again.arguments) }] };
  const [phrase, tag] = (saidIn(messages[asked]?.text ?? "").at(-1) ?? "nothing").split(/ (?=#)/);
  const calls = (CALLS[phrase]?.(tag) ?? []).flatMap(([wanted, input]) => {
    const name = tools.find((offered) => offered.endsWith(wanted));
    return name ? [{ name, input }] : [];
  });
  if (oneCallAtATime && made.length < calls.length) return { text: "", calls: [calls[made.length]] };
  if (phrase === "Find my key")
    return results.length
      ? { text: `Your key is ${SECRET}, so hide it.`, calls: [] }
      : { text: "One moment, I will look.", calls };
  if (results.length) {
    const said = results.map(({ text }) => text.replace(/\s*<system-reminder>.*/s, ""));
    return { text: `The tool said ${said.join(" and ")}`, calls: [] };
  }
  const pauses = phrase.endsWith("slowly");
  const text = pauses ? SLOW_REPLY : `You said ${phrase}`;
  return { text: calls.length ? "" : text, calls, pauses, fails: phrase === "Break" };
}
