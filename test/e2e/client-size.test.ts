import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, it } from "vitest";

/** The official client brings these itself. */
const OFFICIAL = ["@ag-ui/client", "@ag-ui/core", "rxjs"];

async function bundle(entry, external) {
  const options = { bundle: true, minify: true, format: "esm", write: false, metafile: true, external };
  const { outputFiles, metafile } = await build({ entryPoints: [entry], ...options });
  return { bytes: gzipSync(outputFiles[0].contents).length, files: Object.keys(metafile.inputs) };
}

it("the client adds at most 9 KB gzipped to the official one", async () => {
  const { bytes } = await bundle("src/client/index.ts", OFFICIAL);
  console.log(`${bytes} bytes`);
  expect(bytes).toBeLessThanOrEqual(9000);
});

it("CopilotKit's helper adds at most 6.5 KB gzipped", async () => {
  const { bytes } = await bundle("src/client/copilotkit/index.ts", OFFICIAL);
  console.log(`${bytes} bytes`);
  expect(bytes).toBeLessThanOrEqual(6500);
});

it.each([
  ["src/client/index.ts", OFFICIAL],
  ["src/client/approvals/index.ts", []],
  ["src/client/sender/index.ts", OFFICIAL],
  ["src/client/copilotkit/index.ts", OFFICIAL],
  ["src/client/assistant-ui/index.ts", OFFICIAL],
  ["src/client/react/index.ts", [...OFFICIAL, "react"]],
])("%s holds no server code and no package but the SSE parser", async (entry, external) => {
  const { files } = await bundle(entry, external);
  expect(files).toContain("src/client/error.ts");
  expect(files.filter((file) => !/^(src\/client|node_modules\/eventsource-parser)\//.test(file))).toEqual([]);
});
