import { startCommand } from "../support/command.ts";
import { misfit } from "./build.ts";
import { runCampaign, SHORT } from "./campaign.ts";
import { MUTATIONS } from "./mutations.ts";

const { values, positionals, fail } = startCommand(
  "npm run test:mutations -- [--check] [name, model or promise number]...",
  { allowPositionals: true, options: { check: { type: "boolean" } } },
);
const chosen = positionals.flatMap((wanted) => {
  const found = MUTATIONS.filter(({ name, model, promise }) =>
    [name, model, `${promise.number}`].includes(wanted),
  );
  const names = MUTATIONS.map(({ name }) => name).join(", ");
  return found.length > 0
    ? found
    : fail(`There is no mutation or promise "${wanted}". The names are: ${names}.`);
});
const mutations = chosen.length > 0 ? [...new Set(chosen)] : MUTATIONS;

const misfits = mutations.flatMap((mutation) => misfit(mutation) ?? []);
if (misfits.length > 0) {
  console.error(misfits.join("\n"));
  process.exit(1);
}
if (values.check) process.exit();

for (const mutation of mutations) {
  const { name, promise, mistake } = mutation;
  const outcome = await runCampaign({ ...SHORT[mutation.model], mutation }).catch((error) => error);
  const caught = outcome.promise === promise;
  console.log(
    `${name}: ${caught ? `caught at step ${outcome.step}` : "NOT CAUGHT"}. ${promise.title}. ${mistake}.`,
  );
  if (!caught || mutations.length === 1) console.log(outcome.message ?? "The test passed.");
  if (!caught) process.exitCode = 1;
}
