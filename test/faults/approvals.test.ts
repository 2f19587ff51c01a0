import { describe, expect, it } from "vitest";
import { runSweep } from "./approvals/sweep.ts";
import { runCampaign, SHORT } from "./campaign.ts";
import { reportOn } from "./report.ts";

describe("approvals by several people, against a model", () => {
  it("keep their rules through every kind of operation and crash", { tags: "long" }, async () => {
    // Long enough for the receiver to fail in each of its ways.
    expect(reportOn([await runCampaign({ ...SHORT.approvals, operations: 200 })]).neverHappened).toEqual([]);
  });

  it("survive an abort at each write, from the owner's yes to the agent's answer", {
    tags: "long",
  }, async () => {
    expect(reportOn([await runSweep({ scripts: ["approved"] })]).neverHappened).toEqual([]);
  });
});
