import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";
import { loadOutsideData } from "./test/support/outside-data.ts";

// `npm run test:fuzz` gives others.
const fuzzSeeds = (process.env.FUZZ_SEEDS ?? "1").split(",").map(Number);

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 90_000,
    silent: "passed-only",
    projects: [
      {
        extends: true,
        plugins: [
          cloudflareTest({ main: "./test/support/worker.ts", wrangler: { configPath: "./wrangler.toml" } }),
        ],
        assetsInclude: ["test/storage/fixtures/*"],
        test: {
          name: "workerd",
          include: ["test/workerd/**/*.test.ts"],
          provide: { ...loadOutsideData(), fuzzSeeds },
        },
      },
      {
        extends: true,
        test: { name: "e2e", include: ["test/e2e/**/*.test.ts"], globalSetup: "./test/support/bundle.ts" },
      },
      { extends: true, test: { name: "faults", include: ["test/faults/*.test.ts"] } },
    ],
  },
});
