import { measureJson } from "../../base/json.ts";
import type { Operation } from "../../protocol/a2ui/operations.ts";
import { orRefusal, refuse, SurfaceRefusal } from "../../protocol/a2ui/refusal.ts";
import { Budget } from "./budget.ts";
import type { SurfacePolicy } from "./string-rules.ts";
import { SurfaceMirror } from "./surface-mirror.ts";

/** The surfaces of one thread. A message changes them wholly or not at all. */
export class ThreadSurfaces {
  readonly #policy: SurfacePolicy;
  readonly #budget: Budget;
  readonly #mirrors = new Map<string, SurfaceMirror>();
  /** Surfaces that clients hold but the policy of today refuses: without a mirror, no update can be judged. */
  readonly #frozen = new Map<string, SurfaceRefusal>();

  constructor(policy: SurfacePolicy, delivered: readonly Operation[][]) {
    this.#policy = policy;
    this.#budget = new Budget(policy.settings.limits);
    for (const operations of delivered) {
      this.#budget.earn(measureJson(operations).chars);
      const outcome = orRefusal(() => this.#apply(operations, this.#mirrors));
      if (outcome instanceof SurfaceRefusal) {
        this.#budget.rollBack();
        for (const { surfaceId } of operations) this.#frozen.set(surfaceId, outcome);
      } else this.#budget.commit();
    }
  }

  /** Takes in one message's operations, or throws a `SurfaceRefusal`. */
  admit(operations: readonly Operation[], chars: number): void {
    const components = operations.reduce((sum, operation) => sum + (operation.components?.length ?? 0), 0);
    if (components > this.#policy.settings.limits.components) refuse("too_large", "components");
    this.#budget.earn(chars);
    const recreated = this.#recreatedSurfaces(operations);
    try {
      // Some clients give each message a renderer of its own, which knows nothing of the others.
      const alone = operations.filter(({ surfaceId }) => recreated.has(surfaceId));
      this.#apply(alone, new Map());
      this.#budget.rollBack();
      for (const mirror of this.#apply(operations, this.#mirrors)) mirror.checkSize();
      this.#budget.commit();
    } finally {
      this.#budget.rollBack();
    }
  }

  /** Also refuses updates to a surface that was never delivered, as after a refused creation. */
  #recreatedSurfaces(operations: readonly Operation[]): Set<string> {
    const created = new Set<string>();
    for (const { surfaceId, kind, version } of operations) {
      const frozen = this.#frozen.get(surfaceId);
      if (frozen && kind !== "delete") throw frozen;
      if (kind === "create") created.add(surfaceId);
      // v0.8 sends a surface's parts before it begins rendering.
      const needsSurface = kind === "update" && version !== "0.8";
      if (needsSurface && !created.has(surfaceId) && !this.#mirrors.has(surfaceId)) refuse("unknown_surface");
    }
    return new Set([...created].filter((surfaceId) => this.#mirrors.has(surfaceId)));
  }

  #apply(operations: readonly Operation[], mirrors: Map<string, SurfaceMirror>): Set<SurfaceMirror> {
    const touched = new Set<SurfaceMirror>();
    for (const operation of operations) {
      if (operation.kind === "delete") continue;
      const create = (): SurfaceMirror => new SurfaceMirror(operation.version, this.#policy, this.#budget);
      const mirror = this.#budget.obtain(mirrors, operation.surfaceId, create);
      mirror.apply(operation);
      touched.add(mirror);
    }
    return touched;
  }
}
