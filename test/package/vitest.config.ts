import { defineConfig } from "vitest/config";

// Apart from `npm test`, since it installs the package twice.
export default defineConfig({
  test: { include: ["test/package/*.test.ts"], testTimeout: 180_000, hookTimeout: 600_000 },
});
