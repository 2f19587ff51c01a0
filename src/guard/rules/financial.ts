import type { Rule } from "../redaction/rule.ts";
import { AFTER_NAME, NUMBER_START, named, WORD_END, WORD_START } from "./boundaries.ts";

export function digitsOf(text: string): string {
  return text.replace(/\D/g, "");
}

/** Luhn alone passes one number in ten, so a card also needs an issuer's prefix at one of its lengths. */
const ISSUED = new RegExp(
  `^(?:${[
    String.raw`4(?:\d{12}|\d{15}|\d{17,18})`, // Visa
    String.raw`(?:222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}`, // Mastercard's second range
    String.raw`5[1-5]\d{14}`, // Mastercard
    String.raw`3[47]\d{13}`, // American Express
    String.raw`3(?:0[0-59]|[689]\d)\d{11}(?:\d\d)?`, // Diners Club
    String.raw`35\d{14,17}|(?:1800|2131)\d{11}`, // JCB
    String.raw`220[0-4]\d{12,15}`, // Mir
    String.raw`(?:6\d|81)\d{14}|(?:6011|62\d\d|64[4-9]\d|65\d\d)\d{15}`, // Discover, UnionPay, RuPay
    String.raw`(?:50|5[6-8])\d{14}|(?:5018|5020|5038|5893|6304|6390|6759|676[1-3]|0604)\d{8,15}`, // Maestro
  ].join("|")})$`,
);

export function isCard(match: string): boolean {
  const digits = digitsOf(match);
  if (!ISSUED.test(digits)) return false;
  const sum = [...digits].reverse().reduce((total, digit, index) => {
    const value = Number(digit) * (index % 2 === 0 ? 1 : 2);
    return total + (value > 9 ? value - 9 : value);
  }, 0);
  return sum % 10 === 0;
}

export const CARD_START = String.raw`(?:[2-6]\d{3}|81\d\d|1800|0604)`;
/** The tag of a match that only input's wider rules find. */
export const UNTIDY_CARD = "untidy card";
const grouped = (gap: string): string =>
  String.raw`${gap}\d{4}${gap}\d{4}(?:${gap}\d{1,4}(?:${gap}\d{1,3})?|${gap}\d{5,7})?|${gap}\d{6}${gap}\d{4,5}`;

export const GAPS = [" ", "-", String.raw`\.`];

export const CARD_WORD =
  "(?i:[^a-z](?:cc|pan|visa|maestro|carte|carta|cartão|tarjeta|credit|debit)[^a-z]|card|karte)|卡|カード|카드|карт";
export const AFTER_CARD_WORD = String.raw`(?:${CARD_WORD})(?:[^\d]{0,24}[^A-Za-z0-9])?`;
const OTHER_NAME = named(
  ["tracking", "parcel", "waybill", "article", "sku", "ean", "gtin", "isbn", "barcode", "imei"],
  String.raw`number|n[or]\.?|id|code|13`,
);
export const AFTER_OTHER_NAME = OTHER_NAME + AFTER_NAME;

const CARD = {
  kind: "card",
  body: String.raw`${CARD_START}(?:\d{8,15}|${GAPS.map(grouped).join("|")})`,
  followedBy: WORD_END,
};

/** Article numbers have 13 digits and shipping codes 18. Hardly any card in use has either. */
const hasUsualLength = (match: string): boolean => ![13, 18].includes(digitsOf(match).length);

export const isUsualCard = (match: string): boolean => hasUsualLength(match) && isCard(match);
const isRareCard = (match: string): boolean => !hasUsualLength(match) && isCard(match);

export const CARD_RULES: readonly Rule[] = [
  { ...CARD, lead: NUMBER_START, unless: AFTER_OTHER_NAME, validate: isUsualCard },
  { ...CARD, lead: AFTER_CARD_WORD, unless: AFTER_OTHER_NAME, validate: isRareCard },
  // As in "the card for this parcel is …".
  { ...CARD, lead: AFTER_CARD_WORD, validate: isUsualCard },
];

function isSsn(match: string): boolean {
  return /^(?!000|666)\d{3}(?!00)\d\d(?!0000)\d{4}$/.test(digitsOf(match));
}

export const SSN_RULES: readonly Rule[] = [
  {
    kind: "ssn",
    lead: NUMBER_START,
    body: String.raw`\d{3}-\d\d-\d{4}`,
    followedBy: WORD_END,
    validate: isSsn,
  },
  {
    // Without dashes, nine digits are any number unless something says otherwise.
    kind: "ssn",
    lead: String.raw`(?i)(?:ssn|social[ _]?security)[^\d\n]{0,16}`,
    body: String.raw`\d{3}[ .-]?\d\d[ .-]?\d{4}`,
    followedBy: WORD_END,
    validate: isSsn,
  },
];

const IBAN_COUNTRIES_BY_LENGTH = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};

const IBAN_LENGTHS = new Map(
  Object.entries(IBAN_COUNTRIES_BY_LENGTH).flatMap(([length, countries]) =>
    countries.split(" ").map((country) => [country, Number(length)]),
  ),
);

function isIban(match: string): boolean {
  const iban = match.replace(/[ -]/g, "").toUpperCase();
  if (IBAN_LENGTHS.get(iban.slice(0, 2)) !== iban.length) return false;
  const remainder = [...iban.slice(4), ...iban.slice(0, 4)].reduce((rest, char) => {
    const value = Number.parseInt(char, 36);
    return (rest * (value > 9 ? 100 : 10) + value) % 97;
  }, 0);
  return remainder === 1;
}

export const IBAN_RULES: readonly Rule[] = [
  {
    kind: "iban",
    lead: WORD_START,
    body: String.raw`[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,29}`,
    followedBy: WORD_END,
    validate: isIban,
  },
];
