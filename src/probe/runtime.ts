// No deployed Worker contains this file. `agui-relay/testing` and `agui-relay check` build a project with it in place of
// `Runtime`, which is how Node learns a configuration that only the Worker's own code can make.

import { waitUntil } from "cloudflare:workers";
import { Runtime as DeployedRuntime } from "../../durable-objects/runtime.ts";
import { KEYS_URL, REPORT_URL, writeReport } from "../config/probe-report.ts";

export class Runtime extends DeployedRuntime {
  constructor(env: object, configure: () => unknown, exportsTenant: boolean) {
    ignoreJurisdictions(env);
    let given: unknown;
    let thrown: string | undefined;
    const watched = (): unknown => {
      try {
        given = configure();
        return given;
      } catch (error) {
        thrown = String(error);
        throw error;
      }
    };
    const report = (problem?: string): void => {
      const body = writeReport({ given, problem, thrown, exportsTenant });
      waitUntil(fetch(REPORT_URL, { method: "POST", body }));
    };
    try {
      super(env, watched, exportsTenant);
    } catch (error) {
      report(error instanceof Error ? error.message : String(error));
      throw error;
    }
    report();
    // Nobody has the private halves of keys that are written into the configuration, so a test serves others.
    for (const [index, entry] of this.config.auth.entries()) if (entry.jwks) entry.jwksUrl = KEYS_URL + index;
  }
}

/** Local workerd has no jurisdictions, and throws when asked for one. */
function ignoreJurisdictions(env: object): void {
  const namespace: unknown = Reflect.get(env, "THREADS");
  const prototype: unknown = namespace && Object.getPrototypeOf(namespace);
  if (!(prototype instanceof Object) || !Object.hasOwn(prototype, "jurisdiction")) return;
  Object.defineProperty(prototype, "jurisdiction", {
    value(this: unknown) {
      return this;
    },
  });
}
