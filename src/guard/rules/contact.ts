import type { Rule } from "../redaction/rule.ts";
import { digitsOf, NUMBER_START, WORD_END } from "./financial.ts";

const LETTER = "A-Za-zÀ-ÖØ-öø-ɏ";
const LOCAL = `${LETTER}0-9._%+-`;

export const EMAIL_RULES: readonly Rule[] = [
  {
    kind: "email",
    lead: `[^${LOCAL}]`,
    body: String.raw`[${LOCAL}](?:'?[${LOCAL}]){0,63}@(?:[${LETTER}0-9-]+\.)+[${LETTER}]{2,}`,
  },
];

const EXTENSION = String.raw`(?: ?(?:x|ext\.? ?)\d{1,6})?`;
const DATE = /^(?:\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2\d{4})(?: |$)/;
const DECIMAL_OR_ADDRESS = /^\+?\d+\.\d+$|^\d{1,3}(?:\.\d{1,3}){3}$/;
const LABEL = "phone|[^a-z]tel|mobile|[^a-z]cell|fax|whatsapp|sms|desk|office|hotline|telefon|电话|手机|電話";
const VERB = "call|calling|dial|ring|text|reach|contact|answering|messages?";

function phone(lead: string, number: string, fewestDigits: number): Rule {
  const validate = (match: string): boolean => {
    const bare = match.replace(/ ?e?x.*/, "");
    const { length } = digitsOf(bare);
    return length >= fewestDigits && length <= 15 && !DATE.test(bare) && !DECIMAL_OR_ADDRESS.test(bare);
  };
  return { kind: "phone", lead, body: `(?:${number})${EXTENSION}`, followedBy: WORD_END, validate };
}

const LOOSE_NUMBER = String.raw`\(?\d(?:[ .()-]{0,2}\d){6,14}`;
const withOneGap = (shape: (gap: string) => string): string => [" ", "-", String.raw`\.`].map(shape).join("|");

/** By shape, not by numbering plan. A shape that other numbers share needs a word before it. */
export const PHONE_RULES: readonly Rule[] = [
  phone("[^A-Za-z0-9]", String.raw`\+[1-9](?:[ .()-]{0,2}\d){6,15}`, 8),
  phone(
    NUMBER_START,
    withOneGap((gap) => String.raw`(?:(?:00)?1${gap})?\d{3}${gap}\d{3}${gap}\d{4}`),
    10,
  ),
  phone("[^A-Za-z0-9]", String.raw`\(\d{2,5}\) ?\d{3,4}(?:[ -]\d{2,4}){1,2}`, 8),
  phone(
    NUMBER_START,
    withOneGap((gap) => String.raw`0\d{1,4}(?:(?:${gap}\d{2,4}){2,4}|${gap}\d{6,8})`),
    9,
  ),
  phone(
    NUMBER_START,
    withOneGap((gap) => String.raw`\d{2,3}(?:-\d\d){3}|\d{2,3}${gap}\d{3}${gap}\d\d${gap}\d\d`),
    8,
  ),
  phone(String.raw`(?i)(?:${LABEL})(?:[ _-]?(?:number|no|nr|is))*[\s"':=#.]{0,6}`, LOOSE_NUMBER, 7),
  phone(`(?i)[^a-z](?:${VERB})(?: (?:me|us|him|her|them|back|at|on|to))* `, LOOSE_NUMBER, 7),
];
