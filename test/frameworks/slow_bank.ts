// Loaded ahead of a TypeScript example, to give it a bank that the test can hold before and after an approval is taken.
import { registerHooks } from "node:module";
import { takeApproval as take } from "../../src/agent/index.ts";

registerHooks({
  resolve: (specifier, context, next) =>
    next(specifier === "agui-relay/agent" ? import.meta.url : specifier, context),
});

const visitBank = (step, to) => fetch(`${process.env.BANK_URL}/?${new URLSearchParams({ step, to })}`);

export async function takeApproval(call) {
  await visitBank("before", call.arguments.to);
  const approval = await take(call);
  await visitBank("after", call.arguments.to);
  return approval;
}
