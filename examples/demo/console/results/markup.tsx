import { fromParse5 } from "hast-util-from-parse5";
import { defaultSchema, sanitize } from "hast-util-sanitize";
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { parseFragment } from "parse5";
import { type ComponentProps, memo, type ReactNode } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import ReactMarkdown from "react-markdown";
import remarkGfm from "remark-gfm";
import { MarkedParagraph } from "./marked.tsx";

// The relay has guarded all this already. The page does not count on it, and never sets innerHTML.
const COMPONENTS = { a: Link, img: Picture, p: MarkedParagraph };
const SCHEMA = {
  ...defaultSchema,
  strip: ["script", "style"],
  tagNames: defaultSchema.tagNames?.filter((name) => name !== "source"),
};

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  return (
    <div className="prose">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
});

export const Html = memo(function Html({ text }: { text: string }): ReactNode {
  const tree = sanitize(fromParse5(parseFragment(text)), SCHEMA);
  return <div className="prose">{toJsxRuntime(tree, { Fragment, jsx, jsxs, components: COMPONENTS })}</div>;
});

/** Inline images only: any other address would be fetched without a click. */
export function Picture({ src, alt }: ComponentProps<"img">): ReactNode {
  if (src?.startsWith("data:image/")) return <img src={src} alt={alt ?? ""} />;
  return <span className="muted">[image not loaded{alt && `: ${alt}`}]</span>;
}

function Link({ href = "", children }: ComponentProps<"a">): ReactNode {
  if (!/^(https?|mailto):/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
