import { z } from "zod";
import type { WhileRunning } from "./agent.ts";
import { type Limits, MI } from "./limits.ts";

/** Picks a table of defaults, as a compatibility date does. A released table never changes. */
export const editionSchema = z.literal([1, 2], "expected 1 or 2");

export type Edition = z.output<typeof editionSchema>;

export interface EditionDefaults {
  strictSecret: boolean;
  strictApprovals: boolean;
  whileRunning: WhileRunning;
  nameThreads: boolean;
  refusalsInChat: boolean;
  drawsA2ui: boolean;
  storeAttachments: boolean;
  /** Where they differ from `DEFAULT_LIMITS`. */
  limits: Partial<Limits>;
}

export const EDITION_DEFAULTS: Record<Edition, EditionDefaults> = {
  1: {
    strictSecret: false,
    strictApprovals: false,
    whileRunning: "reject",
    nameThreads: false,
    refusalsInChat: false,
    drawsA2ui: false,
    storeAttachments: false,
    limits: {},
  },
  2: {
    strictSecret: true,
    strictApprovals: true,
    whileRunning: "queue",
    nameThreads: true,
    refusalsInChat: true,
    drawsA2ui: true,
    storeAttachments: true,
    // `npm run bench -- memory` measures what one user can make an isolate hold at these.
    limits: {
      eventChars: 4 * MI,
      requestBytes: 10 * MI,
      followedThreads: 32,
      unreadBytes: 16 * MI,
      memoryBytes: 64 * MI,
    },
  },
};
