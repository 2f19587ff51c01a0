import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";

const require = createRequire(import.meta.url);
const babel = require("@babel/core");
const REACT_NATIVE = join(import.meta.dirname, "node_modules/react-native");

/** React Native's own preset, in its profile for a Hermes that has no classes. */
async function transform(source, filename) {
  const options = {
    unstable_transformProfile: "default",
    dev: false,
    enableBabelRuntime: false,
    disableStaticViewConfigsCodegen: true,
    disableImportExportTransform: true,
  };
  const presets = [[require("@react-native/babel-preset"), options]];
  const settings = { filename, presets, babelrc: false, configFile: false, compact: true, comments: false };
  return (await babel.transformAsync(source, settings)).code;
}

/** React Native is written in Flow, which esbuild cannot read. */
const flow = {
  name: "flow",
  setup({ onLoad, onResolve }) {
    // Its `exports` hide these.
    onResolve({ filter: /^react-native\// }, ({ path }) => ({
      path: `${join(REACT_NATIVE, path.slice("react-native/".length))}.js`,
    }));
    onLoad({ filter: /node_modules[\\/]react-native[\\/]/ }, async ({ path }) => ({
      contents: await transform(await readFile(path, "utf8"), path),
    }));
  },
};

/** The app in `device/`, as a release build for Android. */
export async function buildApp() {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, "device/main.ts")],
    bundle: true,
    write: false,
    minifySyntax: true,
    minifyWhitespace: true,
    target: "es2019",
    supported: { "async-await": false },
    conditions: ["react-native"],
    resolveExtensions: [".android.js", ".js", ".ts"],
    define: { __DEV__: "false", global: "globalThis", "process.env.NODE_ENV": '"production"' },
    plugins: [flow],
    logLevel: "error",
  });
  return transform(outputFiles[0].text, "app.js");
}
