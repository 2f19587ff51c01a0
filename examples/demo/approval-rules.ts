/** Lets a user approve their own payments. */
export const APPROVER_SCOPE = "payments:approve";
/** Lets a user decide other people's large payments. */
export const MANAGER_SCOPE = "payments:manage";
/** In EUR. Any other payment needs a manager too. */
export const LARGEST_OWN_PAYMENT = 10_000;

export const APPROVAL_RULES = [
  { tool: "send_payment", scopes: [APPROVER_SCOPE], record: ["amount", "currency"] },
  {
    tool: "send_payment",
    unless: {
      required: ["amount", "currency"],
      properties: {
        amount: { type: "number", minimum: 0, maximum: LARGEST_OWN_PAYMENT },
        currency: { const: "EUR" },
      },
    },
    approvers: { scopes: [MANAGER_SCOPE], expiresAfterMs: 15 * 60_000, notice: "Waiting for a manager." },
  },
];
