export interface Persona {
  id: string;
  label: string;
  user: string;
  scope: string;
  /** Decides other people's requests, and so starts at the inbox. */
  isManager?: true;
}

export const PERSONAS: [Persona, ...Persona[]] = [
  { id: "user-a", label: "user-a", user: "user-a", scope: "payments:approve" },
  { id: "user-a-limited", label: "user-a, cannot approve", user: "user-a", scope: "" },
  { id: "user-b", label: "user-b", user: "user-b", scope: "payments:approve" },
  {
    id: "manager",
    label: "manager",
    user: "manager",
    scope: "payments:approve payments:manage",
    isManager: true,
  },
];

/** The demo's login, which asks for no proof. A real app gets its token from its identity provider. */
export async function tokenFor({ user, scope }: Persona): Promise<string> {
  const response = await fetch(`/token?${new URLSearchParams({ user, scope })}`);
  if (!response.ok) throw new Error(`No token: HTTP ${response.status}`);
  return response.text();
}
