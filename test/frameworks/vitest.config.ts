import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/frameworks/*.test.ts"],
    globalSetup: "./test/support/bundle.ts",
    chaiConfig: { truncateThreshold: 1000 },
    testTimeout: 90_000,
    // Each framework is installed in its own first hook.
    hookTimeout: 600_000,
    // The files share the frameworks' environments.
    fileParallelism: false,
    maxConcurrency: 3,
    silent: "passed-only",
  },
});
