import { describe, expect, it } from "vitest";
import { misfit } from "./build.ts";
import { runCampaign, SHORT } from "./campaign.ts";
import { MUTATIONS } from "./mutations.ts";
import * as promises from "./promises.ts";
import { reportOn } from "./report.ts";

describe("the relay, against a model", () => {
  it("keeps its promises through every kind of operation and crash", { tags: "long" }, async () => {
    const { report, neverHappened } = reportOn([await runCampaign(SHORT.threads)]);
    // Past Vitest, which hides the console of a test that passes.
    process.stdout.write(`${report}\n`);
    expect(neverHappened).toEqual([]);
  });

  it("takes back no more than eager delivery may", { tags: "long" }, async () => {
    const { report, neverHappened } = reportOn([await runCampaign(SHORT.eager)]);
    expect(neverHappened.filter((kind) => kind.includes("sent ahead"))).toEqual([]);
    expect(report).toContain("a reset took text back");
  });

  it("has a mutation for each promise, each under its own name", () => {
    const all = Object.values(promises).filter(({ title }) => title);
    expect(new Set(MUTATIONS.map(({ promise }) => promise))).toEqual(new Set(all));
    expect(new Set(MUTATIONS.map(({ name }) => name)).size).toBe(MUTATIONS.length);
  });

  it("has only mutations that fit the source", () => {
    expect(MUTATIONS.flatMap((mutation) => misfit(mutation) ?? [])).toEqual([]);
  });

  it("says which mutation is stale, and why", () => {
    const mutation = { name: "old", file: "package.json", find: "no such text" };
    expect(misfit(mutation)).toMatch(/"old" is stale: package.json .*no such text.* 0 times/);
    expect(misfit({ ...mutation, file: "moved.ts" })).toMatch("there is no moved.ts");
  });
});
