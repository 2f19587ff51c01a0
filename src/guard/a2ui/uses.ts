/** What a renderer does with a string, which decides the rule that it must pass. */
export type Use =
  /** A URL that is loaded without a click. */
  | "media"
  /** A URL that a button opens. */
  | "action"
  /** Part of a list or object that stands where a URL should. */
  | "urlPart"
  /** Shown, perhaps as Markdown. */
  | "text"
  /** Shown as part of a longer text that the relay cannot put together. */
  | "textPart"
  /** Names or describes a field that takes typing. */
  | "fieldLabel"
  /** A regular expression or an SVG path. */
  | "pattern"
  /** Selects a kind of field, such as a masked one. */
  | "variant"
  /** In a property whose meaning is unknown: it may be shown or loaded. */
  | "unknown"
  /** Neither shown nor loaded. */
  | "inert";

/** Stands for text that only the renderer will know, such as typing or a formatted date. */
export const HOLE = "\uFFFC";

/** The use of what lies under `key`, in a list or object that has the use `outer`. */
export function innerUse(outer: Use, key: string): Use {
  switch (outer) {
    case "media":
    case "action":
      return "urlPart";
    case "text":
    case "fieldLabel":
      return "textPart";
    case "unknown":
      if (/(url|uri|src)$/i.test(key)) return "media";
      if (/href$/i.test(key)) return "action";
      return /^(variant|type|textFieldType|inputType)$/.test(key) ? "variant" : "unknown";
    default:
      return outer;
  }
}
