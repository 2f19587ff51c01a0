import type { Schema } from "hast-util-sanitize";

const words = (text: string): string[] => text.trim().split(/\s+/);

const HTML_TAGS = words(`
  a abbr address article aside audio b bdi bdo blockquote br caption cite code col colgroup dd del details dfn
  div dl dt em figcaption figure footer h1 h2 h3 h4 h5 h6 header hr i img ins kbd li main mark nav ol p pre q rp
  rt ruby s samp section small source span strong sub summary sup table tbody td tfoot th thead time tr u ul var
  video wbr`);

// No foreignObject, image, animation or filter: each can load or run something.
const SVG_TAGS = words(`
  svg g defs desc title symbol use path rect circle ellipse line polyline polygon text tspan marker clipPath
  linearGradient radialGradient stop`);

/** These go with all that is inside them. Any other unknown tag leaves its text behind. */
const STRIPPED_TAGS = words(`
  script style iframe frame frameset object embed applet template noscript noembed noframes xmp plaintext
  textarea select foreignObject math`);

const OTHER_KNOWN_TAGS = words(
  "html head body meta link base form input button label picture canvas center font image track marquee dialog bgsound portal area",
);

export const MARKUP_TAGS = new Set(
  [...HTML_TAGS, ...SVG_TAGS, ...STRIPPED_TAGS, ...OTHER_KNOWN_TAGS].map((tag) => tag.toLowerCase()),
);

/** No `style`, `class` or `name`, with which a result could restyle or impersonate the page around it. */
export const ALLOWED: Schema = {
  tagNames: [...HTML_TAGS, ...SVG_TAGS],
  strip: STRIPPED_TAGS,
  // The URL pass prefixes ids, along with the references to them.
  clobber: [],
  protocols: {},
  required: {},
  attributes: {
    a: ["href"],
    audio: ["src", "controls"],
    img: ["src", "alt"],
    source: ["src", "type"],
    video: ["src", "poster", "controls"],
    svg: [["xmlns", "http://www.w3.org/2000/svg"], "viewBox", "preserveAspectRatio"],
    use: ["href"],
    "*": words(`
      id title lang dir role ariaLabel ariaHidden align width height colSpan rowSpan scope span start reversed open
      dateTime viewBox x y x1 x2 y1 y2 cx cy r rx ry dx dy d points transform fill fillOpacity fillRule stroke
      strokeWidth strokeOpacity strokeDashArray strokeLineCap strokeLineJoin opacity fontFamily fontSize fontWeight
      fontStyle textAnchor dominantBaseline offset stopColor stopOpacity gradientUnits gradientTransform clipPath
      markerStart markerMid markerEnd markerWidth markerHeight refX refY orient`),
  },
};
