/**
 * React Native has no `crypto`, and a page served over plain HTTP has no `randomUUID`. An id need not be hard to guess,
 * since no other user can use it.
 */
export function randomId(): string {
  return globalThis.crypto?.randomUUID?.() ?? String(Math.random());
}
