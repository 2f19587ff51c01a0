import type { Rule } from "../redaction/rule.ts";
import { NUMBER_START } from "./boundaries.ts";
import { AFTER_PHONE_LABEL } from "./contact.ts";
import { AFTER_CARD_WORD, digitsOf, GAPS, UNTIDY_CARD } from "./financial.ts";

/** A barcode's, whose weights are 1 and 3. */
function hasCheckDigit(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, index) => Number(digit) * (index % 2 === 0 ? 1 : 3));
  return weighted.reduce((sum, value) => sum + value) % 10 === 0;
}

/**
 * Knows the US Postal Service's numbers and shipping containers' codes, with whose prefixes no card begins.
 * Any other run could be a card beside an amount, a year or its expiry. So could any of 20 digits, but for its check digit.
 */
function isTrackingNumber(match: string): boolean {
  const digits = digitsOf(match);
  if (digits.length === 20) return /^(?:9[1-6]|00|03|7)/.test(digits) && hasCheckDigit(digits);
  return /^9[1-6]\d{20}(?:\d{4})?$/.test(digits);
}

const LONG_NUMBER = {
  kind: "number",
  exempts: ["card", UNTIDY_CARD, "phone"],
  lead: NUMBER_START,
  unless: String.raw`\d{4}[ .-]|${AFTER_CARD_WORD}|${AFTER_PHONE_LABEL}`,
};
const MANY_GROUPS = GAPS.map((gap) => String.raw`\d{4}(?:${gap}\d{4}){4,5}(?:${gap}\d{1,3})?`).join("|");

/** Tracking and order numbers have stretches that would pass for a card or a phone number. */
export const LONG_NUMBER_RULES: readonly Rule[] = [
  // Only the whole of a run counts, and after a sign it takes another character to know that it has ended.
  { ...LONG_NUMBER, body: MANY_GROUPS, followedBy: /[^A-Za-z0-9 ./-]/, validate: isTrackingNumber },
  { ...LONG_NUMBER, body: `(?:${MANY_GROUPS})[ ./-]`, followedBy: /\D/, validate: isTrackingNumber },
  // What follows the second dash is too long for an extension.
  { ...LONG_NUMBER, body: String.raw`0\d{1,4}-\d{6,8}-\d{6,8}`, followedBy: /\D/ },
];
