// People type and paste cards less tidily than a model writes them. These rules are for input alone: in a stream they
// would hold back every number until the next word.
import type { Rule } from "../redaction/rule.ts";
import { NUMBER_START, WORD_START } from "./boundaries.ts";
import { columnRules } from "./columns.ts";
import { AFTER_OTHER_NAME, CARD_START, CARD_WORD, isCard, isUsualCard, UNTIDY_CARD } from "./financial.ts";

const MARKS = String.raw`./_*·•—\-`;
const PAYING = "(?i:[^a-z](?:amex|diners|jcb|unionpay|(?:pay|paying|paid) (?:with|using))[^a-z])";
/** Capitals before a number more often make a reference or an IBAN of it. */
const AFTER_WORD = "[^A-Za-z0-9][A-Za-z]?[a-z]{1,20}";

const HASHES: Rule = {
  kind: "number",
  exempts: [UNTIDY_CARD],
  lead: WORD_START,
  body: "[0-9a-fA-F]{8}(?:[0-9a-fA-F]{16}|(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})",
  followedBy: /./s,
  validate: (match) => /[a-f]/i.test(match),
};

/** `gap` may stand between the usual groups, and `anyGap` between any two digits after a word such as "card". */
function typedCardRules(gap: string, anyGap: string): Rule[] {
  const maybe = `(?:${gap})?`;
  const fours = String.raw`(?:${maybe}\d{4}){2}${maybe}(?:\d{3}|\d{4}(?:${maybe}\d{3})?)`;
  const card = { kind: "card", followedBy: /\D/ };
  return [
    {
      ...card,
      tag: UNTIDY_CARD,
      lead: `${NUMBER_START}|${AFTER_WORD}`,
      unless: AFTER_OTHER_NAME,
      body: String.raw`${CARD_START}(?:${fours}|${maybe}\d{6}${maybe}\d{4,5})`,
      validate: isUsualCard,
    },
    {
      ...card,
      // No rule exempts this, so it is hidden whatever numbers follow.
      tag: "named card",
      lead: String.raw`(?:${CARD_WORD}|${PAYING})[^\d]{0,24}|(?i:[^a-z](?:cc|pan|visa|amex))`,
      body: String.raw`\d(?:(?:${anyGap})?\d){12,18}`,
      validate: isCard,
    },
    ...columnRules({
      number: String.raw`\d{3,12}`,
      gap,
      signs: String.raw` \t\r\n${MARKS}`,
      exempts: [UNTIDY_CARD],
    }),
    HASHES,
  ];
}

export const TYPED_CARD_RULES: readonly Rule[] = typedCardRules(
  String.raw`[ \t]{1,8}|[ \t]{0,3}(?:[${MARKS}][ \t]{0,3}|\r?\n[ \t]{0,8})`,
  String.raw`[\s,${MARKS}]{1,8}`,
);

/** In a file, a line break, a tab or a bare comma ends a cell, and no card goes on in the next. */
export const FILED_CARD_RULES: readonly Rule[] = typedCardRules(
  ` {1,8}| {0,3}[${MARKS}] {0,3}`,
  `,? {1,8}|[ ${MARKS}]{1,8}`,
);
