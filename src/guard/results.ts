import type { ContentPart } from "@ag-ui/core";
import { decodedBytes, decodeText, encodeText, isBase64 } from "../base/base64.ts";
import { isObject, type JsonObject, member, parseJson } from "../base/json.ts";
import type { Steps } from "../base/steps.ts";
import { isOfType } from "../config/hosts.ts";
import { OPERATIONS_KEY, operationKeys } from "../protocol/a2ui/carriers.ts";
import { type MediaPart, referencedId } from "../protocol/files.ts";
import { placeholder } from "../protocol/placeholder.ts";
import type { Filter, Filters } from "./filters.ts";
import { looksLikeMarkup } from "./markup/sanitise.ts";
import { carriesSurface, plainContent } from "./plain-text.ts";
import { isAllowedUrl } from "./url-policy.ts";

const MARKUP_TYPE = /^(?:text\/html|application\/xhtml\+xml|image\/svg\+xml)\b/i;
/** A browser that opens any other XML runs the scripts of XHTML embedded in it. */
const ACTIVE_TYPE = /script|xml$|xsl|^multipart\/|^message\//;
/** An id at a model provider, and nothing that a browser would fetch. */
const FILE_ID = /^(?:(?:gs|s3):\/\/)?\w[\w./-]*$/;
const TEXT_TYPE = /^text\/|json$|yaml$/;

/** Guards a tool's result. `metadata` is its event's or its message's, which may declare a media type. */
export function guardResult(
  toolCallId: string,
  given: string | ContentPart[],
  metadata: unknown,
  filters: Filters,
): string | ContentPart[] {
  const content = filters.agent.plainText ? plainContent(given) : given;
  const filter = filters.at("results");
  const guardText = (text: string, declaring: unknown): string => {
    if (!carriesSurface(text)) return guardWhole(text, declaresMarkup(declaring), filter);
    // Redacted as it would be in an activity: to the rules for results, a binding looks like a file path.
    const surface = filters.surfaces.result(toolCallId, filters.at("data").redactor.text(text, "data"));
    return surface === undefined ? placeholder("surface") : guardBesideSurface(surface, filter);
  };
  if (typeof content === "string") return guardText(content, metadata);
  const parts = content.map((part) =>
    guardPart(part, filter, filters, (text) => guardText(text, part.metadata)),
  );
  // A client that joins the parts would find operations that no part held.
  const texts = parts.flatMap((part) => (part.type === "text" ? part.text : []));
  return carriesSurface(texts.join("")) && !texts.some(carriesSurface) ? placeholder("surface") : parts;
}

/** Does in steps the most of what `guardResult` will. Surfaces and HTML have lower limits, and are judged at once. */
export function* prepareResult(content: string | ContentPart[], metadata: unknown, filters: Filters): Steps {
  const filter = filters.at("results");
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content, metadata }] : content;
  for (const part of parts) {
    if (part.type !== "text" || carriesSurface(part.text)) continue;
    if (!isSanitised(part.text, declaresMarkup(part.metadata), filter))
      yield* filter.prepare(part.text, "data");
  }
}

function isSanitised(text: string, isMarkup: boolean, filter: Filter): boolean {
  return filter.markup !== undefined && (isMarkup || looksLikeMarkup(text));
}

function guardWhole(text: string, isMarkup: boolean, filter: Filter): string {
  // The sanitiser redacts what it has parsed, where it can tell a chart's points from a phone number.
  if (!filter.markup || !isSanitised(text, isMarkup, filter)) return filter.data(text);
  // Only a PEM block runs across elements, a line to each.
  return filter.markup.html(text.includes("PRIVATE KEY") ? filter.redactor.text(text, "prose") : text);
}

export function guardPart(
  part: ContentPart,
  filter: Filter,
  filters: Filters,
  guardText: (text: string) => string,
): ContentPart {
  const guarded =
    part.metadata === undefined ? part : { ...part, metadata: filter.values.value(part.metadata) };
  if (guarded.type === "text") return { ...guarded, text: guardText(guarded.text) };
  const value = guardSource(guarded, filter, filters);
  if (value !== undefined) return { ...guarded, source: { ...guarded.source, value } };
  filters.onRedaction("media");
  return { type: "text", text: placeholder("media") };
}

/** An activity's content, with any A2UI in it judged as A2UI. */
export function guardActivity(
  id: string,
  activityType: string,
  content: JsonObject,
  filters: Filters,
): JsonObject {
  const filter = filters.at("data");
  const keys = operationKeys(activityType, content);
  if (keys.length === 0) return filter.values.object(content);
  return withOtherKeysGuarded(
    filters.surfaces.activity(id, activityType, filter.redactor.object(content)),
    keys,
    filter,
  );
}

function withOtherKeysGuarded(holder: JsonObject, surfaceKeys: string[], filter: Filter): JsonObject {
  const members = Object.entries(holder).map(([key, value]): [string, unknown] => [
    key,
    surfaceKeys.includes(key) ? value : filter.values.value(value),
  ]);
  return members.every(([key, value]) => value === holder[key]) ? holder : Object.fromEntries(members);
}

function guardBesideSurface(text: string, filter: Filter): string {
  const parsed = parseJson(text);
  if (typeof parsed === "string") {
    const inner = guardBesideSurface(parsed, filter);
    return inner === parsed ? text : JSON.stringify(inner);
  }
  const guarded = isObject(parsed) ? withOtherKeysGuarded(parsed, [OPERATIONS_KEY], filter) : parsed;
  return guarded === parsed ? text : JSON.stringify(guarded);
}

function declaresMarkup(metadata: unknown): boolean {
  return ["mimeType", "mediaType", "contentType", "content_type"].some((key) =>
    MARKUP_TYPE.test(String(member(metadata, key))),
  );
}

/** The source's guarded value, or undefined if the part cannot be shown. */
function guardSource(
  { type, source }: MediaPart,
  filter: Filter,
  { agent, urls }: Filters,
): string | undefined {
  const { mediaTypes, mediaBytes } = agent.guard;
  const declared = source.mimeType ?? `${type === "document" ? "application" : type}/*`;
  const mediaType = declared.split(";")[0]?.trim().toLowerCase() ?? "";
  const family = type === "document" ? mediaType.split("/")[0] : type;
  if (!isOfType(declared, [`${family}/*`]) || (mediaTypes && !isOfType(declared, mediaTypes))) return undefined;
  const isClean = (text = ""): boolean => filter.redactor.text(text, "prose") === text;
  if (!isClean(declared) || mediaType.includes("a2ui")) return undefined;
  if (source.type === "file")
    return FILE_ID.test(source.value) && isClean(source.value) && isClean(source.provider)
      ? source.value
      : undefined;
  // A stored file is the user's own, or was stored because it would pass here unchanged.
  if (source.type === "url" && referencedId(source.value)) return source.value;
  if (source.type === "url") {
    const url = filter.redactor.text(source.value, "prose");
    return isAllowedUrl(url, "media", urls) ? url : undefined;
  }

  if (decodedBytes(source.value) > mediaBytes) return undefined;
  const isMarkup = MARKUP_TYPE.test(mediaType);
  if (!isMarkup && filter.markup && ACTIVE_TYPE.test(mediaType) && !mediaType.includes("officedocument"))
    return undefined;
  if (!isBase64(source.value)) return undefined;
  const isText = isMarkup || TEXT_TYPE.test(mediaType);
  if (!isText && (type !== "document" || mediaType === "application/pdf")) return source.value;

  // Text in another encoding would slip past every rule.
  const text = /charset=(?!"?(?:utf-?8|us-ascii))/i.test(declared) ? undefined : decodeText(source.value);
  if (text === undefined) return isText ? undefined : source.value;
  const guarded = isText ? guardWhole(text, isMarkup, filter) : filter.redactor.text(text, "data");
  return guarded === text ? source.value : encodeText(guarded);
}
