import { z } from "zod";
import { names } from "./fields.ts";

const SPECIFICATION = "https://a2ui.org/specification";
const BASIC_CATALOG = `${SPECIFICATION}/v0_9/catalogs/basic/catalog.json`;
const BASIC_CATALOG_ALIASES = [
  `${SPECIFICATION}/v0_9/basic_catalog.json`,
  `${SPECIFICATION}/v0_9_1/catalogs/basic/catalog.json`,
];

/** What a v0.8 surface uses when it names no catalog. */
export const V08_CATALOG = `${SPECIFICATION}/v0_8/standard_catalog_definition.json`;

const OFFICIAL_CATALOGS = [
  V08_CATALOG,
  BASIC_CATALOG,
  `${SPECIFICATION}/v0_9/catalogs/minimal/catalog.json`,
  `${SPECIFICATION}/v1_0/catalogs/basic/catalog.json`,
];

export const OFFICIAL_COMPONENTS: readonly string[] = [
  "AudioPlayer",
  "Button",
  "Card",
  "CheckBox",
  "ChoicePicker",
  "Column",
  "DateTimeInput",
  "Divider",
  "Icon",
  "Image",
  "List",
  "Modal",
  "MultipleChoice",
  "Row",
  "Slider",
  "Tabs",
  "Text",
  "TextField",
  "Video",
];

const count = z.int().positive();

const a2uiLimitsSchema = z.strictObject({
  /** One activity, tool result or render call, as JSON. */
  messageChars: count.default(1024 * 1024),
  /** Component definitions in one message. */
  components: count.default(2000),
  /** Components that one surface draws, with its templates expanded. */
  renderedComponents: count.default(20_000),
  /** A regular expression or an SVG path. */
  patternChars: count.default(4096),
  /** Data values, components and template rows of the surfaces that one run changes. */
  mirrorEntries: count.default(200_000),
  /** Steps of judging that a run may take beyond those that the size of its input pays for. */
  steps: count.default(1_000_000),
  /** An action that comes back, as JSON. */
  actionChars: count.default(32 * 1024),
});

export const a2uiSchema = z.strictObject({
  catalogs: names.default(OFFICIAL_CATALOGS),
  components: names.default([...OFFICIAL_COMPONENTS]),
  renderTools: names.default(["render_a2ui"]),
  allowCredentialForms: z.boolean().default(false),
  limits: a2uiLimitsSchema.prefault({}),
});

export const mcpAppsSchema = z.strictObject({
  tools: names.default([]),
  /** Exact URIs. */
  resources: names.default([]),
  requestChars: count.default(64 * 1024),
});

export type A2uiSettings = z.output<typeof a2uiSchema>;
export type A2uiLimits = A2uiSettings["limits"];
export type McpAppsSettings = z.output<typeof mcpAppsSchema>;

/** The v0.9 basic catalog goes by three ids; listing one allows them all. */
export function allowsCatalog(settings: A2uiSettings, id: unknown): boolean {
  return settings.catalogs.some((allowed) => canonicalCatalog(allowed) === canonicalCatalog(id));
}

export function isBasicCatalog(id: unknown): boolean {
  return canonicalCatalog(id) === BASIC_CATALOG;
}

function canonicalCatalog(id: unknown): unknown {
  return BASIC_CATALOG_ALIASES.some((alias) => alias === id) ? BASIC_CATALOG : id;
}
