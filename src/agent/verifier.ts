import type { AssertionClaims } from "../protocol/assertion.ts";
import { Approvals, type ApprovedCall } from "./approvals.ts";
import { AssertionChecker, type VerifierOptions } from "./assertion.ts";
import { warn } from "./refusal.ts";

export interface Assertion {
  claims: AssertionClaims;
  /** Whether the user approved this tool with exactly these arguments. Each approval answers true once. */
  takeApproval(call: ApprovedCall): Promise<boolean>;
}

/** Checks a request's `Relay-Assertion` header against its body, as received. Rejects if anything is off. */
export type Verifier = (
  header: string | null | undefined,
  body: string | Uint8Array<ArrayBuffer>,
) => Promise<Assertion>;

/** The check alone, for a server that `relayAgent` cannot wrap. */
export function createVerifier(options: VerifierOptions): Verifier {
  const checker = new AssertionChecker(options);
  return async (header, body) => {
    const signed = await checker.checkHeader(header);
    await checker.checkBody(signed, body);
    const approvals = new Approvals(signed.claims, options.log ?? warn);
    return { claims: signed.claims, takeApproval: (call) => approvals.take(call) };
  };
}
