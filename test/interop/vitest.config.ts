import { join } from "node:path";
import { defineConfig } from "vitest/config";

// Vitest is the repository's own, and the shared helpers find wrangler and the Worker from its root.
process.chdir(join(import.meta.dirname, "../.."));

// Set here and not in `test.env`, which the build of the bundle would not see.
Object.assign(process.env, {
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  COPILOTKIT_TELEMETRY_DISABLED: "true",
  DO_NOT_TRACK: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
  MASTRA_OFFLINE: "1",
  MASTRA_TELEMETRY_DISABLED: "1",
  SCARF_ANALYTICS: "false",
  // The banner asks a registry for a newer version.
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
});

export default defineConfig({
  root: import.meta.dirname,
  // The relay's client must extend the very classes that the frameworks load.
  resolve: { dedupe: ["@ag-ui/client", "@ag-ui/core", "react", "rxjs"] },
  test: {
    include: ["*.test.ts"],
    globalSetup: "../support/bundle.ts",
    testTimeout: 60_000,
    hookTimeout: 90_000,
    silent: "passed-only",
  },
});
