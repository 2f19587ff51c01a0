import { describe, expect, it } from "vitest";
import { close, delta, finished, open, started } from "../support/events.ts";
import { startResumable } from "../support/resumable-agent.ts";

describe("a resumable agent's run", () => {
  it("outlives a cut and then a reset, with one POST", async () => {
    const { agent, client, begin, reset } = await startResumable();
    const { kept, stream } = await begin([started(), open("m"), delta("m", "One. ")]);
    kept.cut();
    kept.send(delta("m", "Two. "));
    await stream.until(({ text }) => text === "One. Two. ");
    await reset();
    kept.end(delta("m", "Three."), close("m"), finished());
    const rest = await client.replay({ cursor: stream.cursor });
    expect([rest.text, rest.last.type]).toEqual(["Three.", "RUN_FINISHED"]);
    expect(agent.requests.map(({ method, headers }) => [method, headers["last-event-id"]])).toEqual([
      ["POST", undefined],
      ["GET", "3"],
      ["GET", undefined],
    ]);
    expect((await client.thread()).messages.at(-1).content).toBe("One. Two. Three.");
  });
});
