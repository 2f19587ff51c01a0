// Text that someone decides on must read as what it is: one payee or amount must not pass for another.
import { createElement, memo, type ReactNode } from "react";
import { isJson, layOutInPieces } from "../json.ts";
import { Marked } from "./marked.tsx";

/**
 * Controls, characters with no glyph, and every blank but a single space. The last three in the class are blanks that
 * Unicode files under symbols. A pile of accents can be drawn over the lines beside it.
 */
const MISLEADING =
  /(?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{1d159}])+| {2,}|\p{M}{6,}/gu;

/** For a name or a value. */
export function reveal(text: string): string {
  return text.replace(MISLEADING, writeOut);
}

/** For prose, whose joiners, direction marks and line breaks belong to its language. */
export function revealOverrides(text: string): string {
  return text.replace(/[\u202d\u202e]+/g, writeOut);
}

function writeOut(characters: string): string {
  return characters.replace(/(.)\1*/gsu, (run, character: string) => {
    const count = run.length / character.length;
    return `\\u{${character.codePointAt(0)?.toString(16)}${count > 1 ? `×${count}` : ""}}`;
  });
}

interface Props {
  /** JSON text, unless it is still streaming or the agent wrote it wrongly. */
  text: string;
  isIndented?: boolean;
}

/** A call's arguments, for an element with `dir="ltr"`. No right-to-left letter moves anything outside its own string. */
export const RevealedArguments = memo(function RevealedArguments({ text, isIndented }: Props): ReactNode {
  const keepsLayout = isIndented && isJson(text);
  return layOutInPieces(text).map((piece, index) => {
    if (index % 2) return createElement("bdi", { key: index }, <Marked text={reveal(piece)} />);
    if (keepsLayout) return piece;
    const between = reveal(piece.replace(/[ \t\r\n]+/g, " "));
    // Only text that is not JSON, or too long to be split, has other letters here.
    const isAscii = /^[ -~]*$/.test(between);
    return isAscii ? between : createElement("bdo", { key: index, dir: "ltr" }, <Marked text={between} />);
  });
});
