import { describe, expect, inject, it } from "vitest";
import { officialFold, refusal } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { call, interrupted, result, run, say, started, state } from "../support/events.ts";
import { RECALL_TARGETS, scorePii } from "../support/pii-scores.ts";
import { startRelay } from "../support/relay.ts";

// Numbers that their issuers publish for testing.
const CARD = "4111 1111 1111 1111";
const IBAN = "DE89 3704 0044 0532 0130 00";
const FRONTEND = { name: "fill_form", description: "" };

/** What becomes of one text in each place, when streamed a character at a time. */
async function byPlace(text, guard = {}) {
  const { agent, client } = await startRelay({ agent: { guard, tools: [FRONTEND] } });
  const json = JSON.stringify([text]);
  const failure = { type: "SUBAGENT_ERROR", subagentRunId: "s", message: text };
  agent.reply(
    run(
      say("m", ...text),
      call("c", "f", ...json),
      result("c", text),
      call("front", "fill_form", ...json),
      state([text]),
      { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "n" },
      failure,
    ),
  );
  const stream = await client.run({ tools: [FRONTEND] });
  const { messages, state: shown } = await officialFold(stream.events);
  const argument = (message) => JSON.parse(message.toolCalls[0].function.arguments)[0];
  return {
    text: messages[0].content,
    arguments: argument(messages[1]),
    results: messages[2].content,
    approvals: argument(messages[3]),
    data: shown[0],
    errors: stream.ofType("SUBAGENT_ERROR")[0].message,
  };
}

const changedPlaces = async (text, guard) =>
  Object.entries(await byPlace(text, guard))
    .flatMap(([place, shown]) => (shown === text ? [] : place))
    .sort();
const inResult = async (text, guard) => (await byPlace(text, guard)).results;

describe("by default", () => {
  it.each([CARD, "378282246310005", "5555-5555-5555-4444", "123-45-6789"])(
    "%s is hidden everywhere but in what must be exact",
    async (text) => {
      expect(await changedPlaces(text)).toEqual(["arguments", "data", "errors", "results", "text"]);
    },
  );

  it.each([
    ["iban", IBAN],
    ["email", "first.last+tag@mail.example.org"],
    ["phone", "+44 20 7946 0958"],
    ["phone", "(202) 555-0143"],
    ["address", "10.20.30.40"],
    ["address", "fd12:3456::1"],
    ["host", "db-1.prod.internal"],
    ["path", "/home/app/.config/settings.yaml"],
    ["path", "C:\\Users\\app\\notes.txt"],
  ])("an %s such as %s is hidden in results and errors", async (kind, value) => {
    expect(await changedPlaces(`See ${value}.`)).toEqual(["errors", "results"]);
    expect(await inResult(`请看${value}。`.replace("请看/", "请看 /"))).toMatch(
      new RegExp(`^请看 ?‹redacted-${kind}›。$`),
    );
  });

  it.each([
    [
      "Error: failed\n    at pay (src/pay.js:10:5)\n    at node:internal/main:3:1\nDone",
      "Error: failed\n‹redacted-stack›\nDone",
    ],
    [
      'Traceback (most recent call last):\n  File "pay.py", line 3, in pay\n    send()\nKeyError: 1',
      "‹redacted-stack›\nKeyError: 1",
    ],
    ["Failed\n\tat com.bank.Pay.run(Pay.java:42)", "Failed\n‹redacted-stack›"],
    [`${CARD} 12/29`, "‹redacted-card› 12/29"],
    ["卡号４１１１１１１１１１１１１１１１。", "卡号‹redacted-card›。"],
    [
      '{"card":4111111111111111,"phone":"5403926876","n":1}',
      '{"card":"‹redacted-card›","phone":"‹redacted-phone›","n":1}',
    ],
    [
      `Result: {'cookie': 'sid=abc123', 'Authorization': 'Token abcdef123456'}`,
      "Result: {'cookie': '‹redacted-password›', 'Authorization': '‹redacted-password›'}",
    ],
  ])("the result %j loses only what it must", async (text, expected) => {
    expect(await inResult(text)).toBe(expected);
  });

  it.each([
    "4111 1111 1111 1112 and 1766664000000 and 0.4111111111111111 and 9007199254740991",
    "123e4567-4111-4111-8111-111111111111 on 2026-12-25 at 10:30, or 25.12.2026, for $1,234,567.89",
    "https://docs.example/home/start and 8.8.8.8 and version 1.2.3\n  at 10:30 we meet",
  ])("%j is left alone everywhere", async (text) => {
    expect(await changedPlaces(text)).toEqual([]);
  });

  it("what is shown for approval is exact, but for credentials", async () => {
    const { agent, client } = await startRelay({ agent: { approvals: [{ tool: "pay" }] } });
    const args = (key) => JSON.stringify({ card: CARD, iban: IBAN, key });
    agent.reply(
      started(),
      call("c", "pay", args(fakeKey())),
      interrupted({ id: "i", reason: "r", toolCallId: "c", message: `Charge ${CARD}?` }),
    );
    const stream = await client.run();
    const shown = args("‹redacted-github-token›");
    expect(stream.last.outcome.interrupts[0]).toMatchObject({
      message: `Charge ${CARD}?`,
      metadata: { relay: { tool: { arguments: shown } } },
    });
    expect(stream.ofType("TOOL_CALL_ARGS")[0].delta).toBe(shown);
  });

  it("a number in state that is a card is hidden", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(state({ card: 4111111111111111, count: 41 })));
    await client.run();
    expect((await client.thread()).state).toEqual({ card: "‹redacted-card›", count: 41 });
  });
});

describe("in the forms that people write", () => {
  const pass = "Tr0ub4dorXq";
  const hex = "0123456789abcdef".repeat(2);

  it.each([
    ...[
      `**Password:** \`${pass}\``,
      `password: “${pass}”`,
      `Your password is ${pass} now`,
      `'password' => '${pass}'`,
      `<password>${pass}</password> x`,
    ],
    ...[
      `| password | ${pass} |`,
      `mysql --password ${pass}`,
      `curl -u admin:${pass} x`,
      `密码：${pass}`,
      `DB_PASS=${pass}`,
      `password:        ${pass}`,
    ],
    ...[
      `DB_PASSWORD=K9#m&${pass}`,
      `DB_PASSWORD=X9(${pass}`,
      `password=john.${pass}`,
      `password: "$${pass}"`,
      `password=pä${pass}`,
    ],
    ...[
      `Bearer \`${hex}\``,
      `GITHUB_TOKEN: ${hex}`,
      `Cookie: theme=dark; session=${hex}`,
      `<SecretAccessKey>${hex}abcdEFGH</SecretAccessKey>`,
      `\x1b[32msk-${hex}`,
    ],
  ])("the credential in %j is hidden", async (text) => {
    expect((await byPlace(text)).text).not.toMatch(/ub4dor|89abcdef/);
  });

  it.each([
    ...[
      "**Phone:** 4155552671",
      "| Phone | 4155552671 |",
      "<p><b>Phone:</b> 4155552671</p>",
      '{"phones":["4155552671"]}',
      "手机号：13800132671",
      "Call Jane at 4155552671",
    ],
    ...[
      "(415)-555-2671",
      "415 555-2671",
      "+49 30/1232671",
      "415\u2011555\u20112671",
      "C:\\Users\\Jane Doe\\2671.pdf",
      "文件/home/张三/2671",
      "DB2671.CORP.LOCAL",
    ],
    ...["   at Bank.Pay2671.Run(String id)", "app/models/user.rb:2671:in `save'"],
  ])("what is private in the result %j is hidden", async (text) => {
    expect(await inResult(text)).not.toContain("2671");
  });

  it.each([
    ...[
      "https://cdn.example/logo@2x.png",
      "https://www.local.gov.uk and settings.local.json",
      "iPhone 15 128 256 512",
      "+37.7749 -122.4194",
    ],
    ...[
      '{"authorization":{"status":"approved","amount":25}}',
      "Authorization: Basic authentication",
      "password: 8-character minimum",
    ],
    ...[
      'f(secret=secret, password=pw_input, { password: hashedPassword2, "credentials": "include" })',
      "http://localhost:3000?q=a",
      "JavaScript: The Good Parts (2008)",
    ],
  ])("%j is left alone everywhere", async (text) => {
    expect(await changedPlaces(text)).toEqual([]);
  });

  it.each([
    "[a-z](\\d+)",
    "[draft]: hello",
    '<?xml version="1.0"?><order id="1"/>',
    "<Response [200]> a[0](x)",
  ])("%j is left alone as data", async (text) => {
    expect(await byPlace(text)).toMatchObject({ results: text, errors: text, data: text });
  });

  it("JSON stays valid, whatever a pattern matches and wherever an escape is cut", async () => {
    const patterns = [{ name: "p", pattern: String.raw`null|true|\s{2,}` }];
    expect(JSON.parse(await inResult('{\n  "a": null,\n  "b": [1  , true]\n}', { patterns }))).toEqual({
      a: "‹redacted-p›",
      b: [1, "‹redacted-p›"],
    });
    expect(JSON.parse(await inResult(JSON.stringify({ a: '{"password":"x\\' }))).a).toBe(
      '{"password":"‹redacted-secret›',
    );
  });
});

describe("an agent's own settings", () => {
  it("move or disable a rule", async () => {
    const email = "help@shop.example";
    expect(await changedPlaces(email, { rules: { emails: ["text"] } })).toEqual(["text"]);
    expect(await changedPlaces(email, { rules: { emails: false } })).toEqual([]);
    expect(await changedPlaces(email, { rules: { emails: true } })).toHaveLength(6);
    expect(await inResult('{"secret":1}', { rules: { sensitiveKeys: false } })).toBe('{"secret":1}');
  });

  it("add patterns, with word boundaries", async () => {
    const patterns = [{ name: "account", pattern: String.raw`(?i)\bacc-\d{4}\b`, places: ["text", "data"] }];
    const shown = await byPlace("ACC-1234, xacc-1234, acc-12345", { patterns });
    expect([shown.text, shown.data, shown.results]).toEqual([
      ...new Array(2).fill("‹redacted-account›, xacc-1234, acc-12345"),
      "ACC-1234, xacc-1234, acc-12345",
    ]);
  });

  it("may be written in full-width characters", async () => {
    const guard = {
      patterns: [{ name: "staff", pattern: String.raw`工号：\d+` }],
      allow: ["电话：010-1234-5678"],
    };
    expect(await inResult("工号：12345，电话：010-1234-5678", guard)).toBe(
      "‹redacted-staff›，电话：010-1234-5678",
    );
  });

  it("cannot stall a thread with a pattern that would backtrack", async () => {
    const { agent, client } = await startRelay({
      agent: { guard: { patterns: [{ name: "slow", pattern: "(a+)+(a|aa)*b" }] } },
    });
    agent.reply(run(say("m", `${"a".repeat(4000)}.`.repeat(50))));
    expect((await client.run()).text).toHaveLength(4001 * 50);
  });

  it.each(["(", "a*", "(?=a)b", "^a", String.raw`(a)\1`, "a{900}"])(
    "refuse the pattern %s",
    async (pattern) => {
      const { client } = await startRelay({ agent: { guard: { patterns: [{ name: "n", pattern }] } } });
      expect(await refusal(client.post())).toMatchObject({
        code: "misconfigured",
        message: expect.stringContaining("guard.patterns.0.pattern"),
      });
    },
  );

  it("exempt literals, but not what merely contains one", async () => {
    const guard = { allow: ["help@shop.example", CARD], rules: { emails: true } };
    const shown = await byPlace(
      `help@shop.example, ${CARD}. x.help@shop.example, help@shop.example.org`,
      guard,
    );
    expect(new Set(Object.values(shown))).toEqual(
      new Set([`help@shop.example, ${CARD}. ‹redacted-email›, ‹redacted-email›`]),
    );
  });

  it('leave paths, traces and markup in results alone with preset: "code", and still hide credentials', async () => {
    const text = "<script>run()</script> /home/app/a.js\n    at run (a.js:1:1)\n";
    expect(await inResult(text + fakeKey(), { preset: "code" })).toBe(`${text}‹redacted-github-token›`);
    expect(await changedPlaces(text, { preset: "code" })).toContain("errors");
  });
});

const pii = inject("pii");

it.skipIf(pii.length === 0)(
  "meets its targets on labelled texts (skipped without outside test data)",
  async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(pii.map(({ full_text }, index) => result(`c${index}`, full_text))));
    const { recall, clean } = scorePii(
      pii,
      (await client.run()).ofType("TOOL_CALL_RESULT").map(({ content }) => content),
    );
    for (const [group, { found, of }] of Object.entries(recall))
      expect(found / of, group).toBeGreaterThanOrEqual(RECALL_TARGETS[group]);
    expect(clean.altered.length / clean.of).toBeLessThan(0.01);
  },
);
