import type { ActivityMessage, ContentPart } from "@ag-ui/core";
import { type ComponentType, memo, type ReactNode, useMemo } from "react";
import { asText, layOut } from "../json.ts";
import { lookUp, type RendererProps, useScope } from "../scope.ts";
import { Boundary } from "./boundary.tsx";
import { Chart } from "./chart.tsx";
import { FileLink, Picture } from "./files.tsx";
import { Marked } from "./marked.tsx";
import { Table } from "./table.tsx";

type Piece = Omit<RendererProps, "fallback">;
type FilePart = Exclude<ContentPart, { type: "text" }>;

const BUILT_IN: Record<string, ComponentType<RendererProps>> = {
  "application/json": Table,
  "application/vnd.ag-ui.chart+json": Chart,
  "image/*": Picture,
};

/** A message's or a result's content. `mediaType` is that of its text. */
export function Content({
  content,
  mediaType,
}: {
  content: string | ContentPart[];
  mediaType: string;
}): ReactNode {
  const parts: ContentPart[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return [...parts.entries()].map(([position, part]) =>
    part.type === "text" ? (
      part.text && (
        <ByType
          key={position}
          mediaType={essence(mediaType)}
          text={part.text}
          url={undefined}
          name={undefined}
        />
      )
    ) : (
      <Attachment key={position} part={part} />
    ),
  );
}

export function Activity({ message }: { message: ActivityMessage }): ReactNode {
  const { relay, activities } = useScope();
  const Renderer = lookUp(activities, message.activityType);
  const fallback = <pre className="relay-code">{asText(message.content)}</pre>;
  if (!Renderer) return fallback;
  return (
    <Boundary content={message.content} fallback={fallback}>
      <Renderer message={message} relay={relay} />
    </Boundary>
  );
}

function Attachment({ part: { type, source, metadata } }: { part: FilePart }): ReactNode {
  const { relay, mediaOrigins = [] } = useScope();
  const mediaType = essence(source.mimeType ?? `${type}/*`);
  const name = typeof metadata?.filename === "string" ? metadata.filename : undefined;
  const { type: kind, value } = source;
  const inline = useMemo(() => {
    if (kind !== "data") return undefined;
    // A file with a name was meant as a file, however it could be read.
    const isText = !name && /^text\/|json$/.test(mediaType);
    return { url: `data:${mediaType};base64,${value}`, text: isText ? decode(value) : "" };
  }, [kind, value, mediaType, name]);
  // Any other address would be fetched without a click, and could carry away what the agent has read.
  const isAllowed = kind === "url" && [relay.origin, ...mediaOrigins].some((origin) => isOn(origin, value));
  return (
    <ByType mediaType={mediaType} name={name} text={inline?.text ?? ""} url={isAllowed ? value : inline?.url} />
  );
}

function ByType(piece: Piece): ReactNode {
  const { renderers } = useScope();
  const keys = [piece.mediaType, piece.mediaType.replace(/\/.*/, "/*")];
  const found = [renderers, BUILT_IN].flatMap((table) => keys.flatMap((key) => lookUp(table, key) ?? []));
  return <Drawn {...piece} Renderer={found[0]} />;
}

/** Its props are plain values, so one answer's deltas do not make the rest of a long thread be parsed again. */
const Drawn = memo(function Drawn({ Renderer, ...piece }: Piece & { Renderer?: ComponentType<RendererProps> }) {
  const fallback = <Fallback {...piece} />;
  if (!Renderer) return fallback;
  return (
    <Boundary content={piece.text || piece.url} fallback={fallback}>
      <Renderer {...piece} fallback={fallback} />
    </Boundary>
  );
});

function Fallback(piece: Piece): ReactNode {
  const { mediaType, text } = piece;
  if (!text) return <FileLink {...piece} />;
  if (mediaType === "text/markdown" || mediaType === "text/plain") {
    return (
      <p className="relay-text" dir="auto">
        <Marked text={text} />
      </p>
    );
  }
  return (
    <pre className="relay-code">
      <Marked text={layOut(text)} />
    </pre>
  );
}

function essence(mediaType: string): string {
  return mediaType
    .replace(/[;,].*/s, "")
    .trim()
    .toLowerCase();
}

/** The slash ends the host, so no other can begin the same way. */
function isOn(origin: string, url: string): boolean {
  return /^https?:\/\/[^/]/.test(origin) && url.startsWith(origin.replace(/\/?$/, "/"));
}

function decode(base64: string): string {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
  } catch {
    return "";
  }
}
