import { defineConfig } from "vitest/config";

// Apart from `npm test`, since it installs the package twice.
export default defineConfig({
  test: {
    include: ["test/package/*.test.ts"],
    // One file works while the other waits for the registry or for the tutorial's slow model.
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 600_000,
    expect: { requireAssertions: true },
  },
});
