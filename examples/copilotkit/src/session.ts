// Replace this file with your own settings and sign-in. The demo's server gives anyone a token.

const TOKEN_MS = 5 * 60_000;

export const settings: { runtimeUrl: string; useSingleEndpoint?: boolean } = await (
  await fetch("settings")
).json();

let scope = "payments:approve";
let cached: { token: string; until: number } | undefined;

/** Signs in again, with or without the right to approve payments. */
export function setMayApprove(mayApprove: boolean): void {
  scope = mayApprove ? "payments:approve" : "";
  cached = undefined;
}

/** CopilotKit calls this before each request, so a token that has run out is never sent again. */
export async function headers(): Promise<Record<string, string>> {
  if (!cached || cached.until < Date.now()) {
    const response = await fetch(`token?scope=${scope}`);
    if (!response.ok) throw new Error(`Signing in failed with HTTP ${response.status}.`);
    cached = { token: await response.text(), until: Date.now() + TOKEN_MS };
  }
  return { Authorization: `Bearer ${cached.token}` };
}
