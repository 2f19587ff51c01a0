export type Version = "0.8" | "0.9" | "1.0";

/** Renderers skip empty segments, and those of v0.8 also read `a.b[0]` as `a/b/0`. */
export function pathSegments(path: string, version: Version): string[] {
  const segments = version === "0.8" ? path.replace(/\[(\d+)\]/g, ".$1").split(/[./]/) : path.split("/");
  return segments
    .filter((segment) => segment !== "" && segment !== ".")
    .map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** Every path that a binding may mean. Inside a template, v0.8 renderers drop certain prefixes. */
export function pathReadings(path: string, version: Version, inTemplate: boolean): string[] {
  if (version !== "0.8" || !inTemplate) return [path];
  const prefixes = [/^\.?\/item/, /^\.?\/text/, /^\.?\/label/, /^\.?\//];
  return [path, prefixes.reduce((rest, prefix) => rest.replace(prefix, ""), path)];
}
