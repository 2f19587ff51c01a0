// Makes a test user's token, and sees to it that the relay reads it as the test meant it.

import { member } from "../base/json.ts";
import type { AuthEntry } from "../config/auth.ts";
import { headersFor, type Issuers, type Login, type LoginOptions, loginOf } from "./issuers.ts";
import { requireKnownKeys } from "./options.ts";
import { type Credentials, type TestContext, TestUser } from "./user.ts";

/** What an operator's token says. */
export interface OperatorOptions extends LoginOptions {
  /** The subject of the user to act for. Leave it out for the routes about a whole tenant. */
  onBehalfOf?: string | undefined;
}

const USER_KEYS = ["tenant", "scopes", "authAgeSeconds", "claims", "auth"];
/** Some providers state the login time in minutes. */
const AUTH_TIME_SECONDS = 60;

export function logIn(
  { context, issuers, origins }: { context: TestContext; issuers: Issuers; origins: string[] },
  role: "users" | "operators",
  subject: string,
  options: OperatorOptions,
): TestUser {
  if (typeof subject !== "string") throw new TypeError('Give the subject first, as in user("ada", options).');
  requireKnownKeys(options, role === "users" ? USER_KEYS : [...USER_KEYS, "onBehalfOf"]);
  const entry = issuers.entryFor(role, options.auth);
  const login = loginOf(entry, subject, options);
  const credentials = async (given: Login, onBehalfOf: string | undefined): Promise<Credentials> => {
    const token = await issuers.sign(entry, given, options.claims);
    const behalf = onBehalfOf !== undefined && { "Relay-On-Behalf-Of": encodeURIComponent(onBehalfOf) };
    return { token, headers: { ...headersFor(entry, token, origins), ...behalf } };
  };
  return new TestUser(context, async () => {
    if (entry.identify) {
      // An operator can ask who it is only on someone's behalf, and with the scope to read.
      const asker = role === "users" ? login : { ...login, scopes: [...login.scopes, "relay:read"] };
      const user = new TestUser(context, () => credentials(asker, role === "users" ? undefined : subject));
      await requireUnderstood(await user.fetch("/v1/me"), entry, login, options);
    }
    return credentials(login, options.onBehalfOf);
  });
}

/** An `identify` that reads other claims would give a user with no scopes, and a refusal would prove nothing. */
async function requireUnderstood(
  me: Response,
  entry: AuthEntry,
  login: Login,
  asked: LoginOptions,
): Promise<void> {
  const seen: unknown = await me.json().catch(() => undefined);
  const lacksScope = member(member(seen, "error"), "scopes") !== undefined;
  // Any other refusal is the test's own to meet.
  if (!me.ok && !lacksScope) return;
  const scopes = [member(seen, "scopes")].flat();
  const timeOff = Math.abs(Number(member(seen, "authTime")) - login.authTime);
  const lost = [
    login.scopes.some((scope) => !scopes.includes(scope)) && "scopes",
    me.ok && asked.tenant !== undefined && member(seen, "tenant") !== asked.tenant && "tenant",
    !entry.actsFor && asked.authAgeSeconds !== undefined && !(timeOff <= AUTH_TIME_SECONDS) && "authAgeSeconds",
  ].filter(Boolean);
  if (lost.length > 0)
    throw new Error(
      `The identify() of the auth entry ${JSON.stringify(entry.id)} did not find this user's ${lost.join(" and ")}. ` +
        "Say which claims it reads, as in startRelay({ claims: ({ scopes }) => ({ permissions: scopes }) }).",
    );
}
