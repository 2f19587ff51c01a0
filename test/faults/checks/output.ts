import { GUARDED_OUTPUT, must, OWN_THREADS } from "../promises.ts";
import { PRIVATE, SECRETS } from "../vocabulary.ts";

/** Any eight characters in a row of a secret. */
const PIECES = SECRETS.flatMap(({ secret }) =>
  Array.from(secret.slice(7), (_, at) => secret.slice(at, at + 8)),
);
const LEAK = new RegExp(PIECES.map((piece) => piece.replace(/\W/g, "\\$&")).join("|"));

/** Searches anything that the thread's owner was sent, by whatever route. */
export function checkOutput(world, thread, received) {
  const text = JSON.stringify(received);
  for (const { tag } of world.users)
    must(
      OWN_THREADS,
      tag === thread.user.tag || !text.includes(tag),
      `${thread.label} got the words of ${tag}`,
    );
  const leak = LEAK.exec(text);
  must(GUARDED_OUTPUT, !leak, `${thread.label} got ${leak}, which is part of a secret`);
  must(GUARDED_OUTPUT, !text.includes(PRIVATE), `${thread.label} got what is private to the agent`);
  for (const { id, hidden } of thread.life?.items ?? [])
    must(GUARDED_OUTPUT, !hidden || !text.includes(id), `${thread.label} got the hidden ${id}`);
}
