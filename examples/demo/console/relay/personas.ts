export interface Persona {
  id: string;
  label: string;
  user: string;
  /** The pane that they start at. */
  home: string;
  token(request: { expired: boolean }): Promise<string>;
}

export const PERSONAS: [Persona, ...Persona[]] = [
  persona("user-a", "payments:approve"),
  { ...persona("user-a", ""), id: "user-a-limited", label: "user-a, cannot approve" },
  persona("user-b", "payments:approve"),
  { ...persona("manager", "payments:approve payments:manage"), home: "Inbox" },
];

/** The demo's login asks for no proof. A real app gets its token from its identity provider. */
function persona(user: string, scope: string): Persona {
  let cached: string | undefined;
  async function token({ expired }: { expired: boolean }): Promise<string> {
    if (cached && !expired) return cached;
    const response = await fetch(`/token?${new URLSearchParams({ user, scope })}`);
    if (!response.ok) throw new Error(`No token: HTTP ${response.status}`);
    cached = await response.text();
    return cached;
  }
  return { id: user, label: user, user, home: "Chat", token };
}
