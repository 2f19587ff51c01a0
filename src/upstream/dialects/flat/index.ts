import type { Dialect } from "../dialect.ts";
import { defersPrompt, flatRequests } from "./requests.ts";
import { FlatTranslator } from "./translator.ts";

/** A prompt or one answer per request, answered with snake_case frames. */
export const FLAT: Dialect = {
  isPromptOnly: true,
  requests: flatRequests,
  defersMessages: defersPrompt,
  skimRules: () => new Map(),
  translator: (settings, repairs) => new FlatTranslator(settings, repairs),
};
