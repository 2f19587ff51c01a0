import type { Rule } from "../redaction/rule.ts";
import { NUMBER_START, WORD_END } from "./boundaries.ts";
import { AFTER_OTHER_NAME, CARD_START, CARD_WORD, isCard, isUsualCard } from "./financial.ts";

const BLANKS = String.raw`[ \t]{0,3}`;
const GAP = String.raw`${BLANKS}(?:[-./_*·•—]${BLANKS}|\r?\n${BLANKS})?`;
const FOURS = String.raw`(?:${GAP}\d{4}){2}${GAP}(?:\d{3}|\d{4}(?:${GAP}\d{3})?)`;
const SIX_THEN_REST = String.raw`${GAP}\d{6}${GAP}\d{4,5}`;

/**
 * People type and paste cards less tidily than a model writes them. These rules are for input alone: in a stream they
 * would hold back every number until the next word.
 */
export const TYPED_CARD_RULES: readonly Rule[] = [
  {
    // The usual groups, with uneven gaps.
    kind: "card",
    lead: NUMBER_START,
    unless: AFTER_OTHER_NAME,
    body: `${CARD_START}(?:${FOURS}|${SIX_THEN_REST})`,
    followedBy: WORD_END,
    validate: isUsualCard,
  },
  {
    // After a word such as "card", any grouping, even if it touches the words around it.
    kind: "card",
    lead: String.raw`(?:${CARD_WORD})[^\d]{0,24}|(?i:[^a-z](?:cc|pan|visa|amex))`,
    body: String.raw`\d(?:[\s,./_*·•—-]{0,3}\d){12,18}`,
    followedBy: /\D/,
    validate: isCard,
  },
];
