import type { Message, UserMessage } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import { member } from "../base/json.ts";

const NAME_GRAPHEMES = 60;
/** As for a name that a user gives. One grapheme can be of any length. */
const NAME_CHARS = 256;
/** No more of a message than this is looked at. */
const READ_CHARS = 2048;
const SPACES = /[\s\p{Cc}]+/gu;
/** Halves of an emoji, and what would reorder the text around the name or hide in it. */
const UNSHOWABLE = /[\p{Cs}\u200b\u202a-\u202e\u2066-\u2069]/gu;
const KINDS = { image: "Image", audio: "Audio", video: "Video", document: "Document" };

/** The name that a run gives its thread, if it still has the name `from`. Any other is the user's own. */
export interface Renaming {
  from: string | null;
  to: string | null;
}

/** A thread is named after its first message, as it was admitted. So an edit of that message renames it too. */
export function renamingBy(
  { users, rewind }: Pick<Admission, "users" | "rewind">,
  messages: readonly Message[],
): Renaming | undefined {
  const from = firstName(messages);
  if (from !== null && !rewind) return undefined;
  const end = rewind ? messages.findIndex(({ id }) => id === rewind.messageId) : undefined;
  const to = firstName([...messages.slice(0, end), ...(rewind?.kept ? [rewind.kept] : []), ...users]);
  return from === to ? undefined : { from, to };
}

function firstName(messages: readonly Message[]): string | null {
  for (const message of messages) {
    const name = message.role === "user" && nameOf(message);
    if (name) return name;
  }
  return null;
}

/** Its text, or else its first file's name or kind. */
function nameOf({ content }: UserMessage): string {
  if (typeof content === "string") return shorten(content);
  const text = content.map((part) => (part.type === "text" ? start(part.text) : "")).join(" ");
  const file = content.find((part) => part.type !== "text");
  const filename = member(file?.metadata, "filename");
  return shorten(text) || (typeof filename === "string" && shorten(filename)) || (file ? KINDS[file.type] : "");
}

function start(text: string): string {
  return text.trimStart().slice(0, READ_CHARS);
}

function shorten(text: string): string {
  const line = start(text).replace(UNSHOWABLE, "").replace(SPACES, " ").trim();
  let name = "";
  let count = 0;
  for (const { segment } of new Intl.Segmenter().segment(line)) {
    if (++count > NAME_GRAPHEMES || name.length + segment.length >= NAME_CHARS) return `${name.trimEnd()}…`;
    name += segment;
  }
  return name;
}
