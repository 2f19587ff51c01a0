import { OFFICIAL_COMPONENTS } from "../../src/config/a2ui.ts";
import { column, components, create, data, format, image, list, text } from "./a2ui-builders.ts";

/** The examples that @a2ui/web_core ships, as `{ name, operations }`. Works under Vitest and plain Node. */
export async function officialExamples() {
  const files = import.meta.env ? bundledFiles() : await filesOnDisk();
  return files
    .map(([path, example]) => ({
      name: path.replace(/.*\/(v\d_\d)\/schemas\/catalogs\/(\w+)\/examples\/(.+)\.json$/, "$1/$2/$3"),
      operations: example.messages ?? example,
    }))
    .sort((left, right) => (left.name < right.name ? -1 : 1));
}

function bundledFiles() {
  return Object.entries(
    import.meta.glob("../../node_modules/@a2ui/web_core/src/*/schemas/catalogs/*/examples/*.json", {
      eager: true,
      exhaustive: true,
      import: "default",
    }),
  );
}

async function filesOnDisk() {
  const { globSync, readFileSync } = await import("node:fs");
  const pattern = "../../node_modules/@a2ui/web_core/src/*/schemas/catalogs/*/examples/*.json";
  const cwd = import.meta.dirname;
  return globSync(pattern, { cwd }).map((path) => [
    path.replaceAll("\\", "/"),
    JSON.parse(readFileSync(`${cwd}/${path}`, "utf8")),
  ]);
}

/** An agent's `guard` under which every official example passes. It leaves `links` open. */
export const PERMISSIVE_GUARD = {
  rules: { sensitiveKeys: false, emails: false, phones: false },
  media: ["images.unsplash.com", "www.soundhelix.com", "www.w3schools.com"],
  a2ui: { components: [...OFFICIAL_COMPONENTS, "CustomGrid", "CustomSlider"], allowCredentialForms: true },
};

const PICTURES = "https://images.unsplash.com";
const times = (size, make) => Array.from({ length: size }, (_, index) => make(index));

/** Operations whose length grows with `size`, and which the permissive guard passes at sizes up to 1,000. */
export const HEAVY_SURFACES = {
  manyComponents: (size) => [
    create(),
    components(column(times(size, (n) => `c${n}`)), ...times(size, (n) => text(`Line ${n}`, `c${n}`))),
  ],
  longTemplate: (size) => [
    create(),
    components(list("/rows", "row"), image(format(`${PICTURES}/\${id}`), "row")),
    data(
      "/rows",
      times(size, (id) => ({ id })),
    ),
  ],
  manyAppends: (size) => [
    create(),
    components(list("/rows", "row"), image({ path: "url" }, "row")),
    ...times(size, (n) => data(`/rows/${n}`, { url: `${PICTURES}/${n}` })),
  ],
  manyUpdates: (size) => [
    create(),
    components(text(format(`Step \${/step} of \${/steps}`))),
    ...times(size, (step) => data("/", { step, steps: size })),
  ],
};

/** Operations whose cost would grow faster than their length, so that a limit refuses them by size 1,000. */
export const EXPLOSIVE_SURFACES = {
  nestedTemplates: (size) => [
    create(),
    components(list("/rows", "inner"), list("/rows", "cell", "inner"), text("x", "cell")),
    data(
      "/rows",
      times(size, (n) => n),
    ),
  ],
  doublingTree: (size) => [
    create(),
    components(column(["c0"]), ...times(size, (n) => column([`c${n + 1}`, `c${n + 1}`], `c${n}`))),
  ],
  cycle: (size) => [
    create(),
    components(column(["c0"]), ...times(size, (n) => column([`c${(n + 1) % size}`], `c${n}`))),
  ],
  updatesTimesReaders: (size) => [
    create(),
    components(...times(size, (n) => text(format(`${n}: \${/tick}`), `c${n}`))),
    ...times(size, (tick) => data("/tick", tick)),
  ],
  doublingFormat: (size) => [
    create(),
    data(
      "/",
      times(size, (n) => `\${formatString(value: \${/${n + 1}})}`.repeat(2)),
    ),
    components(text(format({ path: "/0" }))),
  ],
};
