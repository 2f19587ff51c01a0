import { refusal } from "../support/client.ts";
import { authEntry, fetchRelay, startRelay } from "../support/relay.ts";
import { saying, times } from "./cases.ts";

/** A setting that fails closed, naming its key, once `make` is given more than `last`. */
const setting = (key, of, last, make) => ({
  limit: "setting",
  of: `${key}, ${of}`,
  last,
  async attempt(size) {
    await startRelay(make(size));
    return refusal(fetchRelay("/health"));
  },
  within: { status: 200 },
  beyond: { status: 500, code: "misconfigured", message: saying(key) },
});

const guard = (options) => ({ agent: { guard: options } });

export const SETTING_CASES = [
  ...["eventChars", "stateChars", "transcriptChars"].map((name) =>
    setting(`limits.${name}`, "which bounds a frame", 9 * 1024 * 1024, (size) => ({
      limits: { [name]: size },
    })),
  ),
  setting("secret", "characters short of 32", 0, (short) => ({
    auth: [{ ...authEntry, jwks: undefined, secret: "s".repeat(32 - short) }],
  })),
  setting("agents", "a key", 64, (size) => ({
    agents: { ["a".repeat(size)]: { url: "https://agent.example" } },
  })),
  setting("guard.patterns", "how many", 100, (size) =>
    guard({ patterns: times(size, (n) => ({ name: `p${n}`, pattern: `p${n}` })) }),
  ),
  setting("guard.patterns.0.name", "its length", 40, (size) =>
    guard({ patterns: [{ name: "n".repeat(size), pattern: "p" }] }),
  ),
  setting("guard.patterns.0.pattern", "its length", 1000, (size) =>
    guard({ patterns: [{ name: "n", pattern: `[${"a".repeat(size - 2)}]` }] }),
  ),
  setting(
    "guard.patterns.0.pattern",
    "its repeats, which with two of the machine's own make 600 steps",
    598,
    (size) => guard({ patterns: [{ name: "n", pattern: `a{${size}}` }] }),
  ),
  setting("guard.allow", "how many", 1000, (size) => guard({ allow: times(size, (n) => `literal ${n}`) })),
  setting("guard.allow.0", "its length", 256, (size) => guard({ allow: ["a".repeat(size)] })),
];
