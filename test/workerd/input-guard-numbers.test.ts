import { describe, expect, it, vi } from "vitest";
import { STEP_CHARS } from "../../src/base/steps.ts";
import { RedactionStream } from "../../src/guard/redaction/stream.ts";
import { isUsualCard } from "../../src/guard/rules/financial.ts";
import { seededRandom } from "../support/credentials.ts";
import { run, say, user } from "../support/events.ts";
import { asking, inline, textFile } from "../support/files.ts";
import { CARD, HIDDEN, OTHER_CARD } from "../support/input-guard.ts";
import { startRelay } from "../support/relay.ts";

const random = seededRandom(16);
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const amount = () => 1000 + Math.floor(random() * 9000);
const amounts = (count, gap) => times(count, amount).join(gap);

function card(gap) {
  for (;;) {
    const number = amounts(4, gap);
    if (isUsualCard(number)) return number;
  }
}

async function guardedTexts(texts) {
  const { agent, client } = await startRelay({ agent: { guard: { input: {} } } });
  const parts = texts.map((text) => ({ type: "text", text }));
  await client.run({ messages: [user("u", parts)] });
  return agent.input.messages[0].content.map(({ text }) => text);
}

describe.each(["\n", "\r\n", "\t", " ", "   "])("with %j between them", (gap) => {
  it("columns of amounts are left alone", async () => {
    const texts = [
      ...times(
        600,
        (index) =>
          `Amounts:\n${amounts((gap.includes(" ") ? 8 : 6) + (index % 14), gap)}${["", "\n", ". Sum?"][index % 3]}`,
      ),
      ...times(300, () => amounts(12, gap)),
      ...times(20, () => amounts(100, gap)),
      ...times(80, () => times(6, () => amounts(2, gap)).join("\n")),
    ];
    const changed = (await guardedTexts(texts)).filter((text, index) => text !== texts[index]);
    expect(changed.length / texts.length).toBeLessThan(0.005);
  });

  it("a card's groups are found, also beside its details or other cards", async () => {
    const forms = [
      () => `Use ${card(gap)}.`,
      () => [card(gap), "1228"].join(gap),
      () => [card(gap), "0329", "123"].join(gap),
      () => [card(gap), "12/28", "123"].join(gap),
      () => [card(gap), card(gap)].join(gap),
      () => [card(gap), "1228", card(gap), "0130"].join(gap),
      () => times(7, () => card(gap)).join(gap),
      () => times(3, () => card(gap)).join("\n"),
    ];
    const shown = await guardedTexts(times(400, (index) => forms[index % forms.length]()));
    expect(shown.filter((text) => !text.includes(HIDDEN) || /\d{4}\s+\d{4}/.test(text))).toEqual([]);
  });
});

it("a card beside two other numbers is hidden, and in a reply beside any number of them", async () => {
  expect(await guardedTexts([`use ${CARD} 2027 1500 ok`, `on 2026 7412 ${CARD} ok`])).toEqual([
    `use ${HIDDEN} 2027 1500 ok`,
    `on 2026 7412 ${HIDDEN} ok`,
  ]);
  const { agent, client } = await startRelay();
  agent.reply(run(say("a", ...`7100 ${CARD} 7200 7300, ${CARD} ${OTHER_CARD}`)));
  expect((await client.run({ messages: [user("u")] })).text).toBe(
    `7100 ${HIDDEN} 7200 7300, ${HIDDEN} ${HIDDEN}`,
  );
});

it("a large request is read once, with turns for others in between", async () => {
  const { agent, client } = await startRelay({
    agent: { guard: { input: {} }, attachments: { types: ["text/csv"] } },
  });
  const long = (filler) => `${"".padEnd(6 * STEP_CHARS, filler)} ${CARD}`;
  const push = RedactionStream.prototype.push;
  const read = { total: 0, unbroken: 0, most: 0 };
  const spy = vi.spyOn(RedactionStream.prototype, "push").mockImplementation(function (text) {
    if (text.includes("~")) {
      if (read.unbroken === 0) setTimeout(() => Object.assign(read, { unbroken: 0 }), 0);
      read.total += text.length;
      read.unbroken += text.length;
      read.most = Math.max(read.most, read.unbroken);
    }
    return push.call(this, text);
  });
  const parts = [{ type: "text", text: long("x ~") }, inline(textFile("text/csv", long("y,~")), "a.csv")];
  await client.run({ messages: [asking("u", ...parts)] }).finally(() => spy.mockRestore());
  expect(read.total).toBe(12 * STEP_CHARS);
  expect(read.most).toBeLessThanOrEqual(2 * STEP_CHARS);
  expect(JSON.stringify(agent.input.messages).split(HIDDEN)).toHaveLength(3);
});
