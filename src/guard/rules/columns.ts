// Any four numbers of four digits pass for a card about one time in thirty, so a long row or column of them nearly
// always has such a stretch. In input these rules spare it, unless the whole run reads as cards and their details.
import type { Rule } from "../redaction/rule.ts";
import { NUMBER_START } from "./boundaries.ts";
import { AFTER_CARD_WORD, CARD_START, isUsualCard, UNTIDY_CARD } from "./financial.ts";

/** A longer run is judged by each stretch of this many numbers, so that little is held back. */
const WINDOW = 16;
const CARD_SIZES = [4, 3, 5, 2];
/** The most groups of a card that the edge of a stretch can leave in it. */
const CUT_GROUPS = 4;

const BEGINS_CARD = new RegExp(`^${CARD_START}`);
const EXPIRY = /^(?:0[1-9]|1[0-2])(?:20)?[2-4]\d$/;
const BETWEEN_CELLS = /[\t\n]/;

/** Which ends of a text may be in the middle of its run. */
type Cut = "none" | "end" | "both";

function isCardAt(numbers: string[], at: number, size: number): boolean {
  if (at + size > numbers.length || !BEGINS_CARD.test(numbers[at] ?? "")) return false;
  return isUsualCard(numbers.slice(at, at + size).join(""));
}

/** Whether the numbers are cards, expiries and security codes, but for so many `others`. */
function listsCards(numbers: string[], cut: Cut, others: number): boolean {
  const fitsFrom = (at: number, spare: number, hasCard: boolean): boolean => {
    const number = numbers[at];
    if (number === undefined) return hasCard;
    if (hasCard && cut !== "none" && numbers.length - at <= CUT_GROUPS && BEGINS_CARD.test(number)) return true;
    if (CARD_SIZES.some((size) => isCardAt(numbers, at, size) && fitsFrom(at + size, spare, true))) return true;
    const isCode =
      number.length === 3 || (number.length === 4 && hasCard && EXPIRY.test(numbers[at - 1] ?? ""));
    if (isCode || EXPIRY.test(number) || (cut === "both" && at < CUT_GROUPS))
      return fitsFrom(at + 1, spare, hasCard);
    return spare > 0 && fitsFrom(at + 1, spare - 1, hasCard);
  };
  return fitsFrom(0, others, false);
}

/** Whether a card stands in one cell, with other gaps around it than in it. `gaps[n]` follows `numbers[n]`. */
function setsCardApart(numbers: string[], gaps: string[]): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const gap = gaps[at];
    if (gap === undefined || gap === gaps[at - 1] || BETWEEN_CELLS.test(gap)) continue;
    let last = at;
    while (gaps[last] === gap) last++;
    if (isCardAt(numbers, at, last - at + 1)) return true;
  }
  return false;
}

function isColumn(run: string, cut: Cut): boolean {
  const numbers = run.match(/\d+/g) ?? [];
  const gaps = run.match(/\D+(?=\d)/g) ?? [];
  // In a line of text, a card may stand beside an amount and a year.
  const others = gaps.some((gap) => BETWEEN_CELLS.test(gap)) ? 0 : 2;
  return !setsCardApart(numbers, gaps) && !listsCards(numbers, cut, others);
}

interface Column {
  number: string;
  gap: string;
  /** Every character of a gap, as the inside of a character class. */
  signs: string;
  exempts: string[];
}

export function columnRules({ number, gap, signs, exempts }: Column): Rule[] {
  const column = { kind: "number", exempts, lead: NUMBER_START, followedBy: /\D/ };
  const fromStart = { ...column, unless: `[^A-Za-z0-9]${number}(?:${gap})|${AFTER_CARD_WORD}` };
  const next = `(?:(?:${gap})${number})`;
  const short = `${number}${next}{4,${WINDOW - 1}}`;
  return [
    { ...fromStart, body: short, validate: (run) => isColumn(run, "end") },
    {
      // Once the run has ended, its last numbers cannot be the start of another card.
      ...fromStart,
      body: `${short}[${signs}]{0,4}`,
      followedBy: new RegExp(`[^\\d${signs}]`),
      orEnd: true,
      validate: (run) => isColumn(run, "none"),
    },
    {
      ...column,
      unless: AFTER_CARD_WORD,
      body: `${number}${next}{${WINDOW - 1}}`,
      validate: (run) => isColumn(run, "both"),
    },
  ];
}

export const SPACED_ROW_RULES: readonly Rule[] = columnRules({
  number: String.raw`\d{4}`,
  gap: " ",
  signs: " ",
  exempts: ["card", UNTIDY_CARD],
});
