import type { Carrier } from "../../protocol/a2ui/carriers.ts";
import type { Operation } from "../../protocol/a2ui/operations.ts";

/** Each search goes through the whole thread, so after this many it is cheaper to read all of it. */
const SEARCHES = 8;

/** What clients were sent before a run. A carrier is read only once the run names a surface that it may be about. */
export class DeliveredSurfaces {
  #unread: { order: number; carrier: Carrier }[];
  readonly #read = new Map<string, { order: number; operations: Operation[] }[]>();
  readonly #named = new Set<string>();

  /** Oldest first. */
  constructor(carriers: readonly Carrier[]) {
    this.#unread = carriers.map((carrier, order) => ({ order, carrier }));
  }

  /** Each message's operations on a surface, oldest first. They are given once, and after that there are none. */
  take(surfaceId: string): Operation[][] {
    if (this.#named.has(surfaceId)) return [];
    this.#named.add(surfaceId);
    const { due = [], unread = [] } = Object.groupBy(this.#unread, ({ carrier }) =>
      this.#named.size > SEARCHES || carrier.mayName(surfaceId) ? "due" : "unread",
    );
    this.#unread = unread;
    for (const { order, carrier } of due) {
      for (const [id, operations] of bySurface(carrier.read())) {
        const messages = this.#read.get(id) ?? [];
        messages.push({ order, operations });
        this.#read.set(id, messages);
      }
    }
    const messages = this.#read.get(surfaceId) ?? [];
    this.#read.delete(surfaceId);
    return messages.sort((left, right) => left.order - right.order).map(({ operations }) => operations);
  }

  /** Whether a carrier may be about a surface that the run has named. */
  mayBeNamed(carrier: Carrier): boolean {
    return this.#named.size > SEARCHES || [...this.#named].some((id) => carrier.mayName(id));
  }
}

/** Deletions are left out, since a client may ignore them. */
export function bySurface(operations: readonly Operation[]): Map<string, Operation[]> {
  const changes = operations.filter(({ kind }) => kind !== "delete");
  return Map.groupBy(changes, ({ surfaceId }) => surfaceId);
}
