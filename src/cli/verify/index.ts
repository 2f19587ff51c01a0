import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { type CheckedChain, checkChain, describeTenant } from "./chain.ts";
import { type Page, readHead, readKeys, readPages, readReplacedHead } from "./files.ts";

const FLAGS = {
  keys: { type: "string", multiple: true },
  // Taken as a list only to refuse a second one, which would otherwise replace the first unnoticed.
  head: { type: "string", multiple: true },
  "save-head": { type: "string" },
} as const;

/** Returns what to tell the user, and throws if the export is not whole. */
export async function verify(args: string[]): Promise<string> {
  const { values, positionals } = parseArgs({ args, options: FLAGS, allowPositionals: true });
  const { keys: sources = [], head: headPaths = [], "save-head": savePath } = values;
  if (positionals.length === 0) throw new Error("verify takes an export's files, or - for standard input.");
  if (sources.length === 0)
    throw new Error("verify needs --keys: the relay's /.well-known/jwks.json, as a file or a URL.");
  if (headPaths.length > 1) throw new Error("verify takes one --head: the latest that you have kept.");
  if (savePath === "-") throw new Error("--save-head takes a file.");
  if ([...positionals, ...sources, ...headPaths].filter((path) => path === "-").length > 1)
    throw new Error("Only one file can be standard input.");

  const [headPath] = headPaths;
  if (headPath !== undefined && headPath !== "-" && !existsSync(headPath))
    throw new Error(`There is no ${headPath}. Leave out --head the first time, when you have kept none.`);

  const keys = (await Promise.all(sources.map(readKeys))).flat();
  const kept = headPath === undefined ? [] : [await readHead(headPath)];
  // Replacing a head unchecked would lose the only evidence of a chain that was rewritten or cut short.
  if (savePath !== undefined && existsSync(savePath)) kept.push(await readReplacedHead(savePath));
  const files: Page[][] = [];
  for (const path of positionals) files.push(await readPages(path));
  const chain = await checkChain(files, keys, kept);
  if (savePath === undefined)
    return `${describe(chain)}\nTo keep the new head, add --save-head FILE. The next export is then checked against it.`;
  await writeFile(savePath, `${chain.head.jws}\n`);
  return `${describe(chain)}\nThe new head is in ${savePath}. Keep it where the relay's operator cannot change it.`;
}

function describe({ start, isIncremental, head, kept }: CheckedChain): string {
  const range = start === head.seq ? `receipt ${start}` : `receipts ${start} to ${head.seq}`;
  const found = start > head.seq ? `no ${isIncremental ? "new " : ""}receipts` : range;
  return [
    `Verified: ${found} of ${describeTenant(head)}, as of ${new Date(head.iat * 1000).toISOString()}.`,
    ...(start > 1 && !isIncremental ? [`The head says that retention has deleted those before ${start}.`] : []),
    kept
      ? `The export ${isIncremental ? "follows on from" : "agrees with"} the kept head, which ends at receipt ${kept.seq}.`
      : "With no --head, a chain that the key's holder has rewritten or cut short would also pass.",
  ].join("\n");
}
