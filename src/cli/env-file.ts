import { readFileSync } from "node:fs";
import { parseEnv } from "node:util";

export function readEnvFile(path: string): NodeJS.Dict<string> {
  return parseEnv(readFileSync(path, "utf8").replace(/^\uFEFF/, ""));
}
