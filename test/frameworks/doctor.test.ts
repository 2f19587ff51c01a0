import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/command.ts";
import { doctor, verdicts } from "../support/doctor.ts";
import { startStack } from "./stack.ts";

test("doctor passes an agent behind the Python kit, under uvicorn", { timeout: 600_000 }, async () => {
  const { agentUrl, privateJwk } = await startStack("pydantic-ai", onTestFinished);
  const keyFile = join(scratchFolder("doctor"), "key");
  writeFileSync(keyFile, JSON.stringify(privateJwk));
  const result = await doctor([agentUrl, "--key", keyFile]);
  expect([result.code, verdicts(result)], result.stdout).toMatchObject([
    0,
    { Run: "ok", Rejoining: "ok", Assertion: "ok" },
  ]);
});
