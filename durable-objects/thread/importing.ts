import type { Imported } from "../../src/admission/imports.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import { randomHex } from "../../src/base/digest.ts";
import type { Config } from "../../src/config/config.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { filtersFor } from "../../src/run/filters.ts";
import { guardImport } from "../../src/run/importing.ts";
import { InventedIds } from "../../src/run/invented-ids.ts";
import type { PrepareSteps, Submission } from "./prepare.ts";

/** An import is a thread's first run, which opens with the conversation and calls no agent. */
export const IMPORT_RUN_ID = "relay-import";

export function importSteps(
  { agent }: Submission,
  imported: Imported,
  config: Config,
  auditor: Auditor,
): PrepareSteps {
  return {
    review(admission, headers) {
      const conversation = new Conversation();
      const filters = filtersFor({ agent, headers }, conversation, config, auditor);
      admission.imported = guardImport(
        imported,
        conversation,
        filters,
        new InventedIds(randomHex(12), "opening"),
      );
      admission.state = imported.state;
      admission.needsAgent = false;
    },
  };
}
