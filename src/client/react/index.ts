export * from "./components/index.ts";
export * from "./hooks.ts";
