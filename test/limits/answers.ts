import {
  assistant,
  call,
  close,
  delta,
  encode,
  finished,
  interrupted,
  open,
  patch,
  result,
  say,
  snapshot,
  started,
  state,
} from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { answerCase, bytesOf, configured, filler, fixed, nested, OPENING, padded, times } from "./cases.ts";

const custom = (value) => ({ type: "CUSTOM", name: "n", value });
const activity = (content) => ({ type: "ACTIVITY_SNAPSHOT", messageId: "a", activityType: "t", content });
const activityPatch = (operations) => ({
  type: "ACTIVITY_DELTA",
  messageId: "a",
  activityType: "t",
  patch: operations,
});
const add = (path, value) => ({ op: "add", path, value });
const document = (size) => padded(size, (text) => ({ list: [{}, [], 1], text }));
const growing = (size) => [add("/text", document(size).text)];
const transcript = (size) => padded(size, (text) => [assistant("kept", "Kept."), assistant("m", text)]);
const pair = (kind, fields) => ["STARTED", "FINISHED"].map((edge) => ({ type: `${kind}_${edge}`, ...fields }));
const subagent = (subagentRunId) => pair("SUBAGENT", { subagentRunId, name: "n" });
const reasoning = (messageId) =>
  ["START", "END"].map((edge) => ({ type: `REASONING_MESSAGE_${edge}`, messageId, role: "reasoning" }));

const exceeds = (limit, last, of, make) => answerCase(configured(limit, last, of), "limit_exceeded", make);
const invalid = (of, last, make) => answerCase(fixed(of, last), "upstream_invalid", make);

const ITEMS = {
  "a message id": (id) => say(id, "Hi."),
  "a reasoning message id": reasoning,
  "a call id": (id) => [call(id, "f"), result(id, "", "r")],
  "a step name": (stepName) => pair("STEP", { stepName }),
  "a subagent id": subagent,
};

/** The error of an agent's own, with one field cut to a length. */
const cutError = (field, last) => ({
  ...fixed(`an agent's error ${field}, which is cut`, last),
  async attempt(size) {
    const { agent, client } = await startRelay();
    agent.reply(started(), { type: "RUN_ERROR", message: "Failed.", [field]: filler(size) });
    return { lost: size - (await client.run()).last[field].length };
  },
  within: { lost: 0 },
  beyond: { lost: 1 },
});

export const ANSWER_CASES = [
  exceeds("runBytes", 3000, "an answer", (size) =>
    padded(size - bytesOf(OPENING, finished()), custom, (event) => encode([event])),
  ),
  exceeds("eventChars", 300, "an event", (size) => padded(size, custom)),
  ...["\n", "\r\n"].map((lineEnd) =>
    exceeds(
      "eventChars",
      300,
      `an event a byte at a time, with other fields and ${JSON.stringify(lineEnd)}`,
      (size) => {
        const frame = `event: message\n${encode([padded(size, custom)]).trimEnd()}\nid: 1234567890\n\n`;
        return [...frame.replaceAll("\n", lineEnd)];
      },
    ),
  ),
  exceeds("eventChars", 9 * 1024 * 1024, "the largest setting, which the official client must take", (size) =>
    custom(" ".repeat(size - JSON.stringify(custom("")).length)),
  ),
  exceeds("jsonDepth", 10, "an event", (size) => custom(nested(size - 1))),
  // These count as deep as a snapshot or a request would hold them.
  exceeds("jsonDepth", 10, "a state", (size) => state(nested(size - 3))),
  exceeds("jsonDepth", 10, "an activity", (size) => activity({ list: nested(size - 4) })),
  exceeds("jsonDepth", 10, "a message's metadata", (size) => [
    open("m"),
    { ...delta("m", "Hi."), metadata: { list: nested(size - 4) } },
  ]),
  exceeds("jsonDepth", 10, "a call's metadata", (size) =>
    call("c", "f").map((event) => ({ ...event, metadata: { list: nested(size - 6) } })),
  ),
  exceeds("jsonDepth", 10, "a part of a result", (size) =>
    result("c", [
      {
        type: "image",
        source: { type: "data", value: "AAAA", mimeType: "image/png" },
        metadata: nested(size - 5),
      },
    ]),
  ),
  exceeds("jsonValues", 100, "an event", (size) => custom(times(size - 3, () => 0))),
  exceeds("stateChars", 500, "a snapshot", (size) => state(document(size))),
  exceeds("stateChars", 500, "a patched state", (size) => [state(document(100)), patch(...growing(size))]),
  exceeds("stateChars", 500, "a patched activity", (size) => [
    activity(document(100)),
    activityPatch(growing(size)),
  ]),
  exceeds("transcriptChars", 2000, "streamed text", (size) => say("m", transcript(size)[1].content)),
  exceeds("transcriptChars", 2000, "a snapshot", (size) => snapshot(...transcript(size))),
  exceeds("patchOperations", 5, "a state patch", (size) => patch(...times(size, (n) => add(`/k${n}`, n)))),
  exceeds("patchOperations", 5, "an activity patch", (size) => [
    activity({}),
    activityPatch(times(size, (n) => add(`/k${n}`, n))),
  ]),
  exceeds("openItems", 5, "messages open at once", (size) => [
    times(size, (n) => open(`m${n}`)),
    times(size, (n) => close(`m${n}`)),
  ]),
  exceeds("openItems", 5, "subagents, one after another", (size) => times(size, (n) => subagent(`s${n}`))),
  exceeds("interrupts", 3, "an outcome", (size) =>
    interrupted(...times(size, (n) => ({ id: `i${n}`, reason: "r" }))),
  ),
  exceeds("interrupts", 3, "the legacy form", (size) =>
    times(size, (value) => ({ ...custom(value), name: "on_interrupt" })),
  ),

  ...Object.entries(ITEMS).map(([of, make]) => invalid(of, 4096, (size) => make("i".repeat(size)))),
  invalid("an interrupt id", 1024, (size) => interrupted({ id: "i".repeat(size), reason: "r" })),
  invalid("models with usage", 100, (size) =>
    finished({ usage: times(size, (n) => ({ model: `m${n}`, totalTokens: 1 })) }),
  ),
  cutError("message", 16 * 1024),
  cutError("code", 128),
];
