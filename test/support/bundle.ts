import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildBundle } from "./wrangler-build.ts";

/** Builds what `wrangler deploy` would upload. */
export default function setup(project) {
  const folder = mkdtempSync(join(tmpdir(), "agui-relay-bundle-"));
  buildBundle(folder);
  project.provide("bundle", join(folder, "worker.js"));
  return () => rmSync(folder, { recursive: true, force: true });
}
