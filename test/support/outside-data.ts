import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Recorded streams and labelled texts that others published. They are not ours to commit. */
const DATA_FOLDER = process.env.AGUI_RELAY_TEST_DATA ?? join("..", "shared", "data");

export function loadOutsideData() {
  if (!existsSync(DATA_FOLDER)) {
    console.warn(
      "No outside test data: the tests that replay it are skipped. Set AGUI_RELAY_TEST_DATA to run them.",
    );
    return { streams: [], conformance: [], pii: [] };
  }
  const read = (...path) => readFileSync(join(DATA_FOLDER, ...path), "utf8");
  return {
    streams: readdirSync(join(DATA_FOLDER, "streams")).map((name) => ({
      name,
      ...JSON.parse(read("streams", name)),
    })),
    pii: JSON.parse(read("pii", "presidio.json")),
    conformance: read("conformance.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  };
}
