import { describe, expect, it } from "vitest";
import { ASK } from "../support/approvals.ts";
import { answer, company, TOLD_CANCEL, told } from "../support/approvers.ts";
import { call, finished, interrupted, started } from "../support/events.ts";

const SHOWN = { amount: 5, to: "acme" };
const OTHER = { amount: 9000, to: "acme" };
const asShown = (payload) => ({ status: "resolved", payload, metadata: { relay: { allowEdits: false } } });

async function asked(metadata = {}, approvals = [{ tool: "pay" }]) {
  const events = [call("c", "pay", JSON.stringify(SHOWN)), interrupted({ ...ASK, metadata })];
  const relay = await company({ agent: { approvals }, events });
  relay.agent.reply(started(), finished());
  return relay;
}

describe.each([
  ["its own route", answer],
  ["resume", (client, entry) => client.post({ resume: [{ interruptId: "i", ...entry }] })],
])("an answer for the call as shown, in %s", (_, send) => {
  it.each([
    ['"editedArgs"', { editedArgs: OTHER }],
    ['"edited_args"', { edited_args: OTHER }],
    ['"updatedInput"', { updatedInput: OTHER }],
    ['"edited_action"', { edited_action: { name: "pay", args: OTHER } }],
    ['"Edited-Args"', { reference: JSON.stringify({ more: { "Edited-Args": OTHER } }) }],
    ['"amount"', { to: "acme", amount: 9000 }, { agent_framework: {} }],
    ["another value", { amount: 9000 }],
    ['"editedAction"', { editedAction: { name: "wire", args: OTHER } }, {}, []],
  ])("is refused for %s, and can be given again", async (named, fields, metadata, approvals) => {
    const relay = await asked(metadata, approvals);
    const refused = await send(relay.client, asShown({ approved: true, ...fields }));
    expect((await refused.json()).error).toMatchObject({
      code: "invalid_resume",
      message: expect.stringMatching(`as shown, but .*${named}`),
    });
    expect(relay.agent.requests).toHaveLength(1);

    const payload = { approved: true, note: "March", updatedInput: SHOWN };
    await (await send(relay.client, asShown(payload))).text();
    const { resume, approvals: signed } = await told(relay);
    expect([resume, signed.length]).toEqual([[{ interruptId: "i", status: "resolved", payload }], 1]);
  });

  it("goes as a cancel if it is a no that the agent could misread, with an edit", async () => {
    const relay = await asked();
    await (await send(relay.client, asShown({ accepted: false, edited_args: OTHER }))).text();
    expect(await told(relay)).toEqual(TOLD_CANCEL);
  });
});
