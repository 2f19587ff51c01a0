const GROUPS = {
  EMAIL_ADDRESS: "emails",
  IBAN_CODE: "IBANs",
  CREDIT_CARD: "cards",
  US_SSN: "SSNs",
  PHONE_NUMBER: "phones",
};

/** Scores guarded forms of labelled texts. A value counts as found only if no four characters in a row of it are left. */
export function scorePii(labelled, guarded) {
  const recall = Object.fromEntries(Object.values(GROUPS).map((group) => [group, { found: 0, of: 0 }]));
  const clean = { altered: [], of: 0 };
  for (const [index, { full_text: text, spans }] of labelled.entries()) {
    const listed = spans.filter((span) => GROUPS[span.entity_type]);
    if (listed.length === 0) clean.of++;
    if (listed.length === 0 && guarded[index] !== text) clean.altered.push(guarded[index]);
    const shown = guarded[index].replace(/‹redacted-[\w-]+›/g, "\0");
    for (const { entity_type: type, entity_value: value, start_position: start, end_position: end } of listed) {
      const elsewhere = `${text.slice(0, start)}\0${text.slice(end)}`;
      const pieces = Array.from({ length: value.length - 3 }, (_, at) => value.slice(at, at + 4));
      recall[GROUPS[type]].of++;
      if (!pieces.some((piece) => shown.includes(piece) && !elsewhere.includes(piece)))
        recall[GROUPS[type]].found++;
    }
  }
  return { recall, clean };
}

export const RECALL_TARGETS = { emails: 0.98, IBANs: 0.98, cards: 0.9, SSNs: 0.9, phones: 0.75 };
