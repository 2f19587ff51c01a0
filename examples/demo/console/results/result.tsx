import type { ContentPart, ToolMessage } from "@ag-ui/core";
import { createElement, Fragment, memo, type ReactNode } from "react";
import { asText, isObject, parseJson } from "../json.ts";
import { Chart } from "./chart.tsx";
import { chartOf } from "./chart-data.ts";
import { Marked } from "./marked.tsx";
import { Html, Markdown, Picture } from "./markup.tsx";
import { Table } from "./table.tsx";

const IMAGE_ALT = "Image returned by the tool";

export const Result = memo(function Result({ message }: { message: ToolMessage }): ReactNode {
  const { content, metadata } = message;
  const type = asText(metadata?.contentType);
  if (typeof content === "string") return draw(content, type);
  return createElement(Fragment, null, ...content.map((part) => drawPart(part, type)));
});

function drawPart(part: ContentPart, type: string): ReactNode {
  if (part.type === "text") return draw(part.text, type);
  const { source } = part;
  if (source.type === "data" && part.type === "image") {
    return <Picture src={`data:${source.mimeType};base64,${source.value}`} alt={IMAGE_ALT} />;
  }
  const text = source.type === "data" && /^text\/|json$/.test(source.mimeType) && decode(source.value);
  return text ? draw(text, source.mimeType ?? "") : <p className="muted">[{part.type} not shown]</p>;
}

function decode(base64: string): string | undefined {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
  } catch {
    return undefined;
  }
}

/** Whatever is not what its type claims falls back to text. */
function draw(text: string, contentType: string): ReactNode {
  const type = contentType.replace(/;.*/, "").trim().toLowerCase();
  if (type === "text/html") return <Html text={text} />;
  if (type === "text/markdown") return <Markdown text={text} />;
  if (type.startsWith("image/") && text.startsWith("data:image/"))
    return <Picture src={text} alt={IMAGE_ALT} />;
  // As an image, SVG can neither run scripts nor load anything.
  if (type === "image/svg+xml") {
    return <Picture src={`data:image/svg+xml,${encodeURIComponent(text.toWellFormed())}`} alt={IMAGE_ALT} />;
  }
  const json = parseJson(text);
  const chart = type === "application/vnd.ag-ui.chart+json" && chartOf(json);
  if (chart) return <Chart chart={chart} />;
  if (Array.isArray(json) && json.length > 0 && json.every(isObject)) return <Table rows={json} />;
  return (
    <pre>
      <Marked text={isObject(json) ? asText(json) : text} />
    </pre>
  );
}
