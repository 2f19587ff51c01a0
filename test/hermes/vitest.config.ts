import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: import.meta.dirname,
    include: ["*.test.ts"],
    globalSetup: ["./install.ts", "../support/bundle.ts"],
    testTimeout: 60_000,
    hookTimeout: 240_000,
    silent: "passed-only",
    expect: { poll: { timeout: 20_000 } },
  },
});
