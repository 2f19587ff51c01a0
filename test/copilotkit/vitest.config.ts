import { join } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: import.meta.dirname,
    globalSetup: [join(import.meta.dirname, "../support/bundle.ts"), "build.ts"],
    testTimeout: 90_000,
    hookTimeout: 120_000,
    silent: "passed-only",
    expect: { poll: { timeout: 30_000 } },
  },
});
