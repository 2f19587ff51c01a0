import { type MouseEvent, type ReactNode, useState } from "react";
import { type RendererProps, useScope } from "../scope.ts";

/** An image from a file, or from a result whose text is a `data:` URL or SVG. */
export function Picture({ mediaType, text, url, name, fallback }: RendererProps): ReactNode {
  const { relay } = useScope();
  const given = url ?? inlineImage(mediaType, text);
  const [retried, setRetried] = useState<{ given: string; src: string | undefined }>();
  const src = retried && retried.given === given ? retried.src : given;
  if (!given || !src) return fallback;

  // A stored file's address expires, so it is renewed once before giving up.
  const retry = async (): Promise<void> => {
    const renewed = src === given ? await relay.renewUrl(given) : src;
    setRetried({ given, src: renewed === src ? undefined : renewed });
  };
  return (
    <img
      className="relay-image"
      src={src}
      alt={name ?? "Untitled"}
      referrerPolicy="no-referrer"
      onError={retry}
    />
  );
}

function inlineImage(mediaType: string, text: string): string | undefined {
  if (text.startsWith("data:image/")) return text;
  // As an image, SVG can neither run scripts nor load anything.
  return mediaType === "image/svg+xml" && text ? `data:image/svg+xml,${encodeURIComponent(text)}` : undefined;
}

export function FileLink({ mediaType, url, name }: Omit<RendererProps, "fallback">): ReactNode {
  const { relay } = useScope();
  const label = name ?? `A file (${mediaType})`;
  if (!url) return <p className="relay-muted">{label} is not shown.</p>;
  // Opened under its own type, an inline file could be a page.
  const inline =
    url.startsWith("data:") && `data:application/octet-stream;base64,${url.slice(url.lastIndexOf(",") + 1)}`;

  const openRenewed = async (click: MouseEvent): Promise<void> => {
    click.preventDefault();
    open(await relay.renewUrl(url), "_blank", "noreferrer");
  };
  return (
    <a
      className="relay-file"
      href={inline || url}
      download={name ?? ""}
      rel="noreferrer"
      onClick={inline ? undefined : openRenewed}
    >
      {label}
    </a>
  );
}
