import { describe, expect, it } from "vitest";
import { a2uiSchema } from "../../src/config/a2ui.ts";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { ANSWER_CASES } from "../limits/answers.ts";
import { APPROVAL_CASES } from "../limits/approvals.ts";
import { FILE_CASES } from "../limits/files.ts";
import { GUARD_CASES } from "../limits/guard.ts";
import { MEMORY_CASES } from "../limits/memory.ts";
import { OUTBOX_CASES } from "../limits/outbox.ts";
import { QUEUE_CASES } from "../limits/queue.ts";
import { QUOTA_CASES } from "../limits/quotas.ts";
import { REJOINING_CASES } from "../limits/rejoining.ts";
import { REQUEST_WAIT_CASES } from "../limits/request-waits.ts";
import { REQUEST_CASES } from "../limits/requests.ts";
import { RUN_WAIT_CASES } from "../limits/run-waits.ts";
import { SETTING_CASES } from "../limits/settings.ts";
import { SUGGESTION_CASES } from "../limits/suggestions.ts";
import { sleep, until } from "../support/client.ts";

const CASES = [
  ...REQUEST_CASES,
  ...ANSWER_CASES,
  ...APPROVAL_CASES,
  ...FILE_CASES,
  ...GUARD_CASES,
  ...MEMORY_CASES,
  ...OUTBOX_CASES,
  ...QUEUE_CASES,
  ...QUOTA_CASES,
  ...REQUEST_WAIT_CASES,
  ...RUN_WAIT_CASES,
  ...REJOINING_CASES,
  ...SUGGESTION_CASES,
  ...SETTING_CASES,
];

it("every configurable limit has a case", () => {
  const surfaceLimits = Object.keys(a2uiSchema.parse({}).limits).map((key) => `guard.a2ui.limits.${key}`);
  const names = [...Object.keys(DEFAULT_LIMITS), ...surfaceLimits];
  expect(names.filter((name) => !CASES.some(({ limit }) => limit === name))).toEqual([]);
});

for (const { limit, of, last, attempt, within, beyond } of CASES) {
  describe(`${limit}: ${of}`, () => {
    it(`at ${last}`, async () => expect(await attempt(last, () => sleep(40))).toMatchObject(within));
    it(`at ${last + 1}`, async () => expect(await attempt(last + 1, until)).toMatchObject(beyond));
  });
}
