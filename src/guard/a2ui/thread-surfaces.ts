import type { Operation } from "../../protocol/a2ui/operations.ts";
import { orRefusal, refuse, SurfaceRefusal } from "../../protocol/a2ui/refusal.ts";
import { Budget } from "./budget.ts";
import { bySurface, type DeliveredSurfaces } from "./delivered.ts";
import type { SurfacePolicy } from "./string-rules.ts";
import { SurfaceHistory } from "./surface-history.ts";
import { SurfaceMirror } from "./surface-mirror.ts";

/**
 * How many rebuilds of a mirror earn steps of their own: the first, and one retry. Later ones use the run's
 * steps.
 */
const PAID_REPLAYS = 2;

interface Mirrored {
  mirror: SurfaceMirror;
  /** What it takes of `mirrorEntries`. */
  entries: number;
}

/**
 * The surfaces of one thread. A message changes them wholly or not at all. A surface is mirrored only once a
 * message names it, so a thread may hold any number.
 */
export class ThreadSurfaces {
  readonly #policy: SurfacePolicy;
  readonly #budget: Budget;
  readonly #delivered: DeliveredSurfaces;
  readonly #mirrors = new Map<string, Mirrored>();
  /** Of the surfaces that the run has at most restated. Their mirrors can be dropped, and made again. */
  readonly #histories = new Map<string, SurfaceHistory>();
  /** Surfaces that clients hold but the policy of today refuses: without a mirror, no update can be judged. */
  readonly #frozen = new Map<string, SurfaceRefusal>();

  constructor(policy: SurfacePolicy, delivered: DeliveredSurfaces) {
    this.#policy = policy;
    this.#budget = new Budget(policy.settings.limits);
    this.#delivered = delivered;
  }

  /** Takes in one message's operations, or throws a `SurfaceRefusal`. */
  admit(operations: readonly Operation[], chars: number): void {
    const components = operations.reduce((sum, operation) => sum + (operation.components?.length ?? 0), 0);
    if (components > this.#policy.settings.limits.components) refuse("too_large", "components");
    const surfaces = bySurface(operations);
    for (const id of surfaces.keys()) {
      const earlier = this.#delivered.take(id);
      if (earlier.length > 0) this.#histories.set(id, new SurfaceHistory(earlier));
    }
    const outcome = orRefusal(() => this.#judge(surfaces, chars));
    if (outcome instanceof SurfaceRefusal) {
      if (outcome.limit !== "mirrorEntries" || !this.#makeRoom(surfaces)) throw outcome;
      this.#judge(surfaces, chars);
    }
    for (const [id, own] of surfaces) if (!this.#histories.get(id)?.restate(own)) this.#histories.delete(id);
  }

  #judge(surfaces: Map<string, Operation[]>, chars: number): void {
    try {
      for (const id of surfaces.keys()) this.#replay(id);
      this.#budget.earn(chars);
      for (const [id, own] of surfaces) {
        if (!this.#mirrors.has(id)) checkCreated(own);
        else if (own.some(({ kind }) => kind === "create")) {
          // Some clients give each message a renderer of its own, which knows nothing of the others.
          this.#apply(own, new Map());
          this.#budget.rollBack();
        }
      }
      for (const [id, own] of surfaces) {
        this.#apply(own, this.#mirrors);
        this.#mirrors.get(id)?.mirror.checkSize();
      }
      this.#budget.commit();
    } finally {
      this.#budget.rollBack();
    }
  }

  /** Mirrors what clients hold of a surface, unless that is done. */
  #replay(id: string): void {
    const frozen = this.#frozen.get(id);
    if (frozen) throw frozen;
    const history = this.#histories.get(id);
    if (!history || this.#mirrors.has(id)) return;
    const isPaid = ++history.replays <= PAID_REPLAYS;
    for (const { operations, chars } of history.messages()) {
      if (isPaid) this.#budget.earn(chars);
      const outcome = orRefusal(() => this.#apply(operations, this.#mirrors));
      if (!(outcome instanceof SurfaceRefusal)) continue;
      if (outcome.limit !== "mirrorEntries") this.#frozen.set(id, outcome);
      throw outcome;
    }
    this.#budget.commit();
  }

  /** Drops the mirrors that can be made again, but for those in use. Returns whether there were any. */
  #makeRoom(inUse: Map<string, unknown>): boolean {
    const idle = [...this.#mirrors].filter(([id]) => this.#histories.has(id) && !inUse.has(id));
    for (const [id, { entries }] of idle) {
      this.#mirrors.delete(id);
      this.#budget.refund(entries);
    }
    return idle.length > 0;
  }

  #apply(operations: readonly Operation[], mirrors: Map<string, Mirrored>): void {
    const budget = this.#budget;
    for (const operation of operations) {
      const before = budget.entriesLeft;
      const mirrored = budget.obtain(mirrors, operation.surfaceId, () => ({
        mirror: new SurfaceMirror(operation.version, this.#policy, budget),
        entries: 0,
      }));
      mirrored.mirror.apply(operation);
      budget.assign(mirrored, "entries", mirrored.entries + before - budget.entriesLeft);
    }
  }
}

/** Refuses updates to a surface that was never delivered, as after a refused creation. */
function checkCreated(operations: readonly Operation[]): void {
  // v0.8 sends a surface's parts before it begins rendering.
  const first = operations.find(({ kind, version }) => kind === "create" || version !== "0.8");
  if (first?.kind === "update") refuse("unknown_surface");
}
