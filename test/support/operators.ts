import { Client } from "./client.ts";
import { ownerOf } from "./relay.ts";

/** The holder's token, on requests that name this user, or this header value. */
export function actingFor(holder, user) {
  const subject = typeof user === "string" ? user : encodeURIComponent(ownerOf(user).subject);
  const fetcher = (path, init) =>
    holder.fetcher(path, { ...init, headers: { ...init.headers, "Relay-On-Behalf-Of": subject } });
  return new Client(fetcher, holder.token);
}
