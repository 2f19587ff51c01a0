import { join } from "node:path";
import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";
import { loadOutsideData } from "./test/support/outside-data.ts";

// `npm run test:fuzz` gives others.
const fuzzSeeds = (process.env.FUZZ_SEEDS ?? "1").split(",").map(Number);

// The package's own entry to these functions also loads DOM components.
const A2UI_FUNCTIONS = "@a2ui/web_core/basic-functions";
const A2UI_FUNCTIONS_FILE = "node_modules/@a2ui/web_core/src/v0_9/basic_catalog/functions/basic_functions.js";

/**
 * Bundled once and cached. Loaded one by one, their hundreds of modules would hold up every start.
 * A package with its own version of one of these must be listed too, or Vite hands it ours.
 */
const BUNDLED_PACKAGES = [
  ...["@ag-ui/client", "@ag-ui/core", "@ag-ui/core/schemas", "rxjs", "zod", "jose", "re2js", "fast-json-patch"],
  ...["@cfworker/json-schema", "parse5", "hast-util-from-parse5", "hast-util-sanitize", "hast-util-to-html"],
  ...["fast-check", "markdown-it", "mdast-util-from-markdown", "mdast-util-gfm", "micromark-extension-gfm"],
  ...["@a2ui/web_core/catalog", "@a2ui/web_core/processing", "@a2ui/web_core/resolution", A2UI_FUNCTIONS],
];

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 90_000,
    silent: "passed-only",
    // `npm test` leaves these to `npm run test:long`.
    tags: [{ name: "long", description: "A campaign that takes more than a few seconds.", timeout: 600_000 }],
    // One for each core. Vitest would leave one idle, which on a small machine is half.
    maxWorkers: "100%",
    projects: [
      {
        extends: true,
        plugins: [
          cloudflareTest({
            main: "./test/support/worker.ts",
            wrangler: { configPath: "./wrangler.toml" },
            // Otherwise workerd prints a stack trace for each crash that a test causes on purpose.
            verbose: false,
          }),
        ],
        resolve: { alias: { [A2UI_FUNCTIONS]: join(import.meta.dirname, A2UI_FUNCTIONS_FILE) } },
        assetsInclude: ["test/storage/fixtures/*"],
        test: {
          name: "workerd",
          // Loading the Worker again for each file would take longer than most files' tests.
          isolate: false,
          deps: { optimizer: { ssr: { enabled: true, include: BUNDLED_PACKAGES } } },
          fsModuleCache: true,
          include: ["test/workerd/**/*.test.ts"],
          provide: { ...loadOutsideData(), fuzzSeeds },
        },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          // One test reads a thread with undici's EventSource, which announces that it is experimental.
          execArgv: ["--disable-warning=UNDICI-ES"],
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "./test/support/bundle.ts",
        },
      },
      { extends: true, test: { name: "faults", include: ["test/faults/*.test.ts"] } },
      { extends: true, test: { name: "docs", include: ["test/docs/*.test.ts"] } },
    ],
  },
});
