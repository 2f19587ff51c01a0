import { leaks } from "../../support/credentials.ts";
import { GUARDED_OUTPUT, must, OWN_THREADS } from "../promises.ts";
import { PRIVATE, SECRETS } from "../vocabulary.ts";

/** Searches anything that the thread's owner was sent, by whatever route. */
export function checkOutput(world, thread, received) {
  const text = JSON.stringify(received);
  for (const { tag } of world.users)
    must(
      OWN_THREADS,
      tag === thread.user.tag || !text.includes(tag),
      `${thread.label} got the words of ${tag}`,
    );
  for (const { kind, secret } of SECRETS)
    must(GUARDED_OUTPUT, !leaks(text, secret), `${thread.label} got part of the ${kind}`);
  must(GUARDED_OUTPUT, !text.includes(PRIVATE), `${thread.label} got what is private to the agent`);
  for (const { id, hidden } of thread.life?.items ?? [])
    must(GUARDED_OUTPUT, !hidden || !text.includes(id), `${thread.label} got the hidden ${id}`);
}
