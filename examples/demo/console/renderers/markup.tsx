import { fromParse5 } from "hast-util-from-parse5";
import { defaultSchema, sanitize } from "hast-util-sanitize";
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { parseFragment } from "parse5";
import type { ComponentProps, ReactNode } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import ReactMarkdown from "react-markdown";
import remarkGfm from "remark-gfm";
import type { RendererProps } from "../../../../src/client/react/index.ts";

// The relay has guarded all this already. The page does not count on it, and never sets innerHTML.
const COMPONENTS = { a: Link, img: Picture };
const SCHEMA = {
  ...defaultSchema,
  strip: ["script", "style"],
  tagNames: defaultSchema.tagNames?.filter((name) => name !== "source"),
};

export function Markdown({ text, fallback }: RendererProps): ReactNode {
  if (!text) return fallback;
  return (
    <div className="prose relay-table">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
}

export function Html({ text, fallback }: RendererProps): ReactNode {
  if (!text) return fallback;
  const tree = sanitize(fromParse5(parseFragment(text)), SCHEMA);
  return (
    <div className="prose relay-table">
      {toJsxRuntime(tree, { Fragment, jsx, jsxs, components: COMPONENTS })}
    </div>
  );
}

/** Inline images only: any other address would be fetched without a click. */
export function Picture({ src, alt }: ComponentProps<"img">): ReactNode {
  if (src?.startsWith("data:image/")) return <img className="relay-image" src={src} alt={alt ?? ""} />;
  return <span className="relay-muted">[image not loaded{alt && `: ${alt}`}]</span>;
}

function Link({ href = "", children }: ComponentProps<"a">): ReactNode {
  if (!/^(https?|mailto|tel):/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
