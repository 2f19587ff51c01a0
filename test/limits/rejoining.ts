import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { until } from "../support/client.ts";
import { finished } from "../support/events.ts";
import { ResumableAgent, startResumable } from "../support/resumable-agent.ts";
import { citing, FINISHED, OPENING, soundEnding } from "./cases.ts";
import { happens, waitCase } from "./wait-case.ts";

const cited = (limit) => citing(limit, DEFAULT_LIMITS[limit]);

async function liveRun(start, limits) {
  const agent = new ResumableAgent();
  const { client } = await start({ agent: { service: agent }, limits });
  const kept = agent.hold().send(OPENING);
  const stream = await (await client.start()).until(({ text }) => text !== "");
  await kept.read();
  return { agent, client, kept, stream };
}

export const REJOINING_CASES = [
  waitCase(
    {
      limit: "rejoinMs",
      of: "an answer to a GET",
      within: FINISHED,
      beyond: { code: "upstream_truncated", message: cited("rejoinMs") },
    },
    async ({ start, pass, settle }) => {
      const patient = 2 * DEFAULT_LIMITS.rejoinMs;
      const { agent, client, kept, stream } = await liveRun(start, {
        rejoinAfterMs: patient,
        silenceMs: patient,
      });
      agent.instead.GET = () => until(() => kept.hasEnded).then(() => {});
      kept.cut();
      await until(() => agent.methods.includes("GET"));
      pass();
      await settle(async () => (await client.thread()).run.status !== "running");
      kept.end(finished());
      return soundEnding(client, stream);
    },
  ),
  waitCase(happens("rejoinAfterMs", "a silent connection"), async ({ start, pass, settle }) => {
    const { agent, client, kept, stream } = await liveRun(start);
    pass();
    await settle(() => agent.methods.includes("GET"));
    kept.end(finished());
    await soundEnding(client, stream);
    return { happened: agent.methods.includes("GET") };
  }),
  {
    limit: "resets",
    of: "a run",
    last: DEFAULT_LIMITS.resets,
    within: FINISHED,
    beyond: { code: "relay_restarted", message: cited("resets") },
    async attempt(resets) {
      const { client, begin, thread } = await startResumable();
      const { kept, stream } = await begin(OPENING);
      await stream.until(({ text }) => text !== "");
      for (let count = 0; count < resets; count++) {
        await thread.crash();
        await client.thread();
      }
      kept.end(finished());
      return (await client.replay({ cursor: stream.cursor })).last;
    },
  },
];
