// Holds imports, those of types too, to the one direction that docs/architecture.md draws.
import { globSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** A folder may import from itself and from later rows, but not from its neighbours in a row. */
const LAYERS = [
  ["src/worker.ts"],
  ["src/index.ts", "src/openapi/", "src/probe/"],
  ["src/edge/"],
  ["durable-objects/thread/", "durable-objects/owner/"],
  ["durable-objects/"],
  ["src/cli/"],
  ["src/testing/"],
  ["src/run/"],
  ["src/admission/", "src/upstream/", "src/guard/"],
  ["src/audit/", "src/agent/"],
  ["src/protocol/"],
  ["src/config/"],
  ["src/base/", "src/wire/"],
];
/** This runs elsewhere, and shares no code with the Worker: only the types of what goes over the wire. */
const APART = ["src/client/"];
const WIRE_TYPES = /\b(?:import|export) type \{[^}]*\} from "(?:\.\.\/)+wire\/[^"]*"/g;
/** These run on Node, so nothing else may import them. */
const NODE = ["src/cli/", "src/testing/"];
const PURE = ["src/run/", "src/admission/", "src/guard/", "src/protocol/"];
const IMPURE = /"(?:cloudflare|node):|\b(?:await |async |Date\.now|new Date\(\)|setTimeout|fetch\(|console\.)/;
/** A rejoined run is replayed through these, and must come out the same. */
const REPLAYED = [...PURE, "src/upstream/"];
/** These make the request and keep its time, and a replay does not go through them. */
const NOT_REPLAYED = /^src\/upstream\/(?:call|request|send|stop|trace)\b/;
const UNREPEATABLE =
  /\b(?:random[A-Z]\w*|Math\.random|getRandomValues|Date\.now|new Date\(\)|performance\.now)/;

const folderOf = (path) => [...LAYERS.flat(), ...APART].find((folder) => path.startsWith(folder));
const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder));

function mayImport(from, to) {
  if (NODE.includes(to) && !NODE.includes(from)) return false;
  return from === to || (!APART.includes(from) && rowOf(to) > rowOf(from));
}

function problemsIn(path) {
  const folder = folderOf(path);
  if (!folder) return [`${path} is in no layer. Add its folder to scripts/check-imports.mjs.`];
  const code = readFileSync(path, "utf8").replace(/^\s*(?:\/\/|\/?\*).*/gm, "");
  const checked = APART.includes(folder) ? code.replace(WIRE_TYPES, "") : code;
  const problems = [...checked.matchAll(/\b(?:from|import)\s*\(?"(\.[^"]*)"/g)]
    .map(([, specifier]) => posix.join(posix.dirname(path), specifier))
    .filter((target) => !mayImport(folder, folderOf(target)))
    .map((target) => `${path} may not import ${target}.`);
  const impurity = PURE.includes(folder) && IMPURE.exec(code)?.[0];
  if (impurity) problems.push(`${path} must have no I/O and no clock, but has ${impurity.trim()}.`);
  const chance = REPLAYED.includes(folder) && !NOT_REPLAYED.test(path) && UNREPEATABLE.exec(code)?.[0];
  if (chance) problems.push(`${path} must give the same events when a run is replayed, but has ${chance}.`);
  return problems;
}

const files = globSync("{src,durable-objects}/**/*.{ts,tsx}").map((path) => path.replaceAll("\\", "/"));
const problems = files.flatMap(problemsIn);
console.log(problems.join("\n") || `The imports of ${files.length} files run one way.`);
process.exitCode = problems.length > 0 ? 1 : 0;
