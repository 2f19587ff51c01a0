import { member, parseJson } from "../../base/json.ts";
import { excerpt } from "../http.ts";
import { duration, type Finding, ok, warn } from "../report.ts";
import { isToken, judgePace } from "./pace.ts";
import { CheckFailure, type Frame, type RelayApi } from "./relay-api.ts";

const ASK_THE_AGENT = "Point doctor at the agent's own URL, which shows the cause.";
const CURE_BY_CODE = new Map<unknown, string>([
  [
    "upstream_unavailable",
    `Check the agent's url and headers, that Cloudflare can reach it, and that its kit has this relay's keys and audience. ${ASK_THE_AGENT}`,
  ],
  ["upstream_timeout", `Raise the limit that the message names. ${ASK_THE_AGENT}`],
  ["limit_exceeded", "Raise the limit that the message names."],
  ["policy_violation", "Have the agent interrupt before it runs a gated tool (docs/approvals.md)."],
  [
    "relay_restarted",
    "Try again, when no deploy is under way. If it lasts, look for fault records in npx wrangler tail.",
  ],
]);

/** The checks that need threads, in the order in which they run. */
export class RunChecks {
  readonly #api: RelayApi;
  readonly #agentPath: string;
  readonly #prompt: string;
  readonly #threadIds: string[] = [];
  /** The first run's frames after some cursor, and what a second connection got from that cursor meanwhile. */
  #rejoin: { path: string; cursor: string; expected: Frame[]; frames: Promise<Frame[]> } | undefined;

  constructor(api: RelayApi, agent: string, prompt: string) {
    this.#api = api;
    this.#agentPath = `/v1/agents/${encodeURIComponent(agent)}`;
    this.#prompt = prompt;
  }

  async run(): Promise<Finding[]> {
    const { thread, stream } = this.#post();
    const frames: Frame[] = [];
    for await (const frame of stream) {
      frames.push(frame);
      if (this.#rejoin) this.#rejoin.expected.push(frame);
      else if (frame.id) {
        const rejoin = { path: `${thread}/events`, cursor: frame.id };
        this.#rejoin = { ...rejoin, expected: [], frames: this.#readFrom(rejoin) };
        // It is awaited by the next check, if there is one.
        this.#rejoin.frames.catch(() => {});
      }
    }
    const last = requireFinish(frames);
    const arrivals = frames.filter(({ type }) => isToken(type)).map(({ at }) => at);
    const cure =
      "If it lasts, point doctor at the agent itself. If that streams, turn off its compression, which Cloudflare may ask for, and any buffering in front of the relay.";
    return [
      ok("Run", `It finished in ${duration(last.at)}, with ${frames.length} events.`),
      judgePace(arrivals, cure),
    ];
  }

  async reconnect(): Promise<string> {
    const cure =
      "Have whatever is in front of the relay pass Last-Event-ID and each frame's id unchanged, and cache nothing.";
    if (!this.#rejoin) throw new CheckFailure("No frame had an id.", cure);
    const { path, expected, frames } = this.#rejoin;
    const compare = (got: Frame[], wanted: Frame[], when: string): void => {
      const spell = (list: Frame[]): string => JSON.stringify(list.map(({ id, data }) => [id, data]));
      if (spell(got) !== spell(wanted))
        throw new CheckFailure(
          `A reconnect ${when} got ${got.length} events, which are not the ${wanted.length} that followed its cursor.`,
          cure,
        );
    };
    compare(await frames, expected, "at the run's start");
    const middle = expected.findLastIndex(({ id }, index) => id && index < expected.length / 2);
    const cursor = expected[middle]?.id;
    if (cursor) compare(await this.#readFrom({ path, cursor }), expected.slice(middle + 1), "after the run");
    return "Exact: the same events and cursors, from the start of the run and from its middle.";
  }

  async cancel(): Promise<string | Finding[]> {
    const { thread, runId, stream } = this.#post();
    const frames: Frame[] = [];
    let status: unknown;
    for await (const frame of stream) {
      if (frames.push(frame) === 1)
        status = member(await this.#api.json(`${thread}/runs/${runId}/cancel`, { method: "POST" }), "status");
    }
    const outcome = member(member(parseJson(requireFinish(frames).data), "outcome"), "type");
    if (status === "cancelled" && outcome === "cancelled")
      return "The run stopped, and its stream ended as cancelled.";
    if (status === "completed" || status === "interrupted")
      return [
        warn(
          "Cancel",
          "The run was over before the cancel arrived.",
          "Give a --prompt that takes longer, and mend any buffering.",
        ),
      ];
    throw new CheckFailure(
      `The cancel answered ${JSON.stringify(status)}, but the run ended as ${JSON.stringify(outcome ?? "success")}.`,
      "Have whatever is in front of the relay pass each POST on, and cache nothing.",
    );
  }

  /** Takes an `api` of its own, since it must still work after an interruption. */
  async erase(api: RelayApi): Promise<string> {
    const eraseOne = async (threadId: string): Promise<void> => {
      const thread = `${this.#agentPath}/threads/${threadId}`;
      const answer = await api.ask(thread, { method: "DELETE" });
      // A run that was refused made no thread.
      if (answer.status >= 300 && answer.code !== "not_found") throw api.failure(answer);
      const list = JSON.stringify(await api.json(`${this.#agentPath}/threads`));
      if ((await api.json(`${thread}?optional=true`)) !== null || list.includes(threadId))
        throw new CheckFailure(
          "It can still be read or listed.",
          "Have whatever is in front of the relay pass DELETE on, and cache nothing.",
        );
    };
    const results = await Promise.allSettled(this.#threadIds.map(eraseOne));
    const left = this.#threadIds.filter((_, index) => results[index]?.status === "rejected");
    const error: unknown = results.find((result) => result.status === "rejected")?.reason;
    if (left.length === 0) return "The doctor's threads can no longer be read or listed.";
    const cure = error instanceof CheckFailure ? error.cure : "Check that the relay is up.";
    throw new CheckFailure(
      error instanceof Error ? error.message : "It failed.",
      `${cure} Then erase ${left.join(" and ")}.`,
    );
  }

  #post(): { thread: string; runId: string; stream: AsyncGenerator<Frame> } {
    const [threadId, runId] = [`doctor-${crypto.randomUUID()}`, crypto.randomUUID()];
    this.#threadIds.push(threadId);
    const body = {
      threadId,
      runId,
      messages: [{ id: crypto.randomUUID(), role: "user", content: this.#prompt }],
    };
    const stream = this.#api.frames(this.#agentPath, { method: "POST", body });
    return { thread: `${this.#agentPath}/threads/${threadId}`, runId, stream };
  }

  async #readFrom({ path, cursor }: { path: string; cursor: string }): Promise<Frame[]> {
    const frames: Frame[] = [];
    for await (const frame of this.#api.frames(path, { headers: { "Last-Event-ID": cursor } }))
      frames.push(frame);
    return frames;
  }
}

function requireFinish(frames: Frame[]): Frame {
  const last = frames.at(-1);
  if (last?.type === "RUN_FINISHED") return last;
  if (last?.type !== "RUN_ERROR")
    throw new CheckFailure(
      "The stream ended before the run did.",
      "Raise the response timeout of whatever is in front of the relay.",
    );
  const error = parseJson(last.data);
  const code = member(error, "code");
  throw new CheckFailure(
    excerpt(`${code ?? "The agent's error"}: ${member(error, "message")}`),
    CURE_BY_CODE.get(code) ?? ASK_THE_AGENT,
  );
}
