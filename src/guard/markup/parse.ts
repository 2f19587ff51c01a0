import type { Nodes } from "hast";
import { fromParse5 } from "hast-util-from-parse5";
import { type DefaultTreeAdapterMap, defaultTreeAdapter, Parser, Tokenizer, type TreeAdapter } from "parse5";

// The HTML algorithm is quadratic in nesting and in a tag's attributes, and may clone elements many times over.
const DEPTH = 128;
const ATTRIBUTES = 128;
const NODES = 50_000;
const CLONED_CHARS = 4 * 1024 * 1024;

class TooComplex extends Error {}

class BoundedTokenizer extends Tokenizer {
  protected override _leaveAttrName(): void {
    const token = this.currentToken;
    if (token && "attrs" in token && token.attrs.length >= ATTRIBUTES) throw new TooComplex();
    super._leaveAttrName();
  }
}

/** Parses as a browser does. Undefined if the markup is too complex to be worth showing. */
export function parseMarkup(markup: string): Nodes | undefined {
  const parser = Parser.getFragmentParser(null, { treeAdapter: boundedAdapter() });
  parser.tokenizer = new BoundedTokenizer(parser.options, parser);
  try {
    parser.tokenizer.write(markup, true);
  } catch (error) {
    if (error instanceof TooComplex) return undefined;
    throw error;
  }
  const root = defaultTreeAdapter.getFirstChild(parser.document);
  const childNodes = root && "childNodes" in root ? root.childNodes : [];
  return fromParse5({ nodeName: "#document-fragment", childNodes });
}

function boundedAdapter(): TreeAdapter<DefaultTreeAdapterMap> {
  // The parser makes three elements of its own, and leaves one of them open.
  let depth = -1;
  let nodes = -3;
  let chars = 0;
  return {
    ...defaultTreeAdapter,
    createElement(tag, namespace, attributes) {
      for (const { value } of attributes) chars += value.length + 1;
      if (++nodes > NODES || chars > CLONED_CHARS) throw new TooComplex();
      return defaultTreeAdapter.createElement(tag, namespace, attributes);
    },
    // Only <html> and <body> adopt attributes, and neither is kept.
    adoptAttributes() {},
    onItemPush() {
      if (++depth > DEPTH) throw new TooComplex();
    },
    onItemPop() {
      depth--;
    },
  };
}
