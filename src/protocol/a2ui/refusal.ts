import type { A2uiLimits } from "../../config/a2ui.ts";

export type RefusalReason =
  | "malformed"
  | "unknown_version"
  | "unknown_surface"
  | "renderer_call"
  | "catalog"
  | "component"
  | "url"
  | "user_input_url"
  | "markup"
  | "credential_form"
  | "too_large"
  | "too_complex";

/** Unwinds the reading or judging of one message. It carries nothing that an agent chose. */
export class SurfaceRefusal extends Error {
  override readonly name = "SurfaceRefusal";
  readonly reason: RefusalReason;
  /** The setting to raise, if there is one. */
  readonly limit: keyof A2uiLimits | undefined;

  constructor(reason: RefusalReason, limit?: keyof A2uiLimits) {
    super(reason);
    this.reason = reason;
    this.limit = limit;
  }
}

export function refuse(reason: RefusalReason, limit?: keyof A2uiLimits): never {
  throw new SurfaceRefusal(reason, limit);
}

/** Returns a refusal instead of throwing it. Any other error is a bug, and passes through. */
export function orRefusal<Result>(work: () => Result): Result | SurfaceRefusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof SurfaceRefusal) return error;
    throw error;
  }
}
