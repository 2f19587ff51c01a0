import type { ContentPart, TokenUsage } from "@ag-ui/core";
import type { FlatFrame } from "./frames.ts";

/** Media become a part, and everything else text. The guard reads the media type from the event's metadata. */
export function resultContent({ content_type, data }: FlatFrame<"TOOL_RESULT">): string | ContentPart[] {
  if (typeof data !== "string") return JSON.stringify(data ?? null);
  const mimeType = content_type ?? "";
  const type = (["image", "audio", "video"] as const).find((family) => mimeType.startsWith(`${family}/`));
  if (!type || data.trimStart().startsWith("<")) return data;
  if (/^https?:/.test(data)) return [{ type, source: { type: "url", value: data, mimeType } }];
  return [{ type, source: { type: "data", value: data.replace(/^data:[^,]{0,100};base64,/, ""), mimeType } }];
}

/** Here cached tokens are counted beside input tokens. In AG-UI they are part of them. */
export function usageOf({ token_usage: usage }: FlatFrame<"RUN_FINISHED">): TokenUsage[] {
  if (!usage) return [];
  const cachedInputTokens = usage.cached_tokens ?? undefined;
  const uncached = usage.input_tokens ?? undefined;
  return [
    {
      inputTokens: uncached === undefined ? undefined : uncached + (cachedInputTokens ?? 0),
      outputTokens: usage.output_tokens ?? undefined,
      totalTokens: usage.total_tokens ?? undefined,
      cachedInputTokens,
    },
  ];
}
