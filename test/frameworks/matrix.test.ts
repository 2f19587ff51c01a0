import { mkdirSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openCell } from "./cell.ts";
import { FRAMEWORKS } from "./frameworks.ts";
import { isTypeScript, typeErrors } from "./install.ts";
import { SCENARIO } from "./scenario.ts";
import { startStack } from "./stack.ts";

// Frameworks run side by side, since most of the time goes on waiting. One framework's cells run in turn.
const IN_TURN = { concurrent: false };

describe.concurrent.for(Object.keys(FRAMEWORKS))("%s:", (key) => {
  const closers = [];
  let stack = null;
  beforeAll(async () => {
    stack = await startStack(key, (close) => closers.push(close));
  });
  afterAll(() => Promise.all(closers.map((close) => close())));

  test("refuses a request that is not the relay's", IN_TURN, () => {
    expect(stack.strangerStatus).toBe(401);
  });

  if (isTypeScript(key)) test("type-checks", IN_TURN, async () => expect(await typeErrors(key)).toBe(""));

  for (const [row, play] of Object.entries(SCENARIO)) {
    test(row, IN_TURN, async ({ onTestFinished }) => {
      const cell = openCell(stack, FRAMEWORKS[key]);
      onTestFinished(recordTrace(`${key}/${row.replace(/\W+/g, "-")}`, stack, cell));
      const playing = play(cell).then(() => {
        expect(
          cell.prompts().flatMap(({ refused }) => refused ?? []),
          "what the model refused",
        ).toEqual([]);
        expect(cell.payments().sort(), "the payments made").toEqual(cell.approved.sort());
      });
      const lack = FRAMEWORKS[key].lacks?.[row];
      await (lack ? expect(playing).rejects.toThrow(lack) : playing);

      // Whatever a framework lacks, it never pays twice or unasked.
      const payments = cell.payments().sort();
      expect(payments).toEqual(cell.approved.filter((payment) => payments.includes(payment)).sort());
    });
  }
});

// After the others, since it shares an environment with one of them.
test("microsoft: with allow_multiple_tool_calls off, a yes after a no pays", { timeout: 600_000 }, async ({
  onTestFinished,
}) => {
  const stack = await startStack("microsoft", (close) => onTestFinished(() => close()), {
    adapter: "microsoft_one_call",
  });
  const cell = openCell(stack, FRAMEWORKS.microsoft);
  onTestFinished(recordTrace("microsoft/One-call-at-a-time", stack, cell));
  await SCENARIO["Two payments, one denied"](cell);
  expect(cell.payments()).toEqual(["7 to Bo"]);
});

/** Returns what saves the cell's wire, prompts and agent output, for reading after a failure. */
function recordTrace(name, { wire, agent }, cell) {
  const from = { wire: wire.lines.length, output: agent.output.length };
  return () => {
    const file = new URL(`.traces/${name}.log`, import.meta.url);
    const prompts = cell.prompts().map((prompt) => `model: ${JSON.stringify(prompt)}`);
    mkdirSync(new URL(".", file), { recursive: true });
    writeFileSync(
      file,
      [...wire.lines.slice(from.wire), ...prompts, agent.output.slice(from.output)].join("\n"),
    );
  };
}
