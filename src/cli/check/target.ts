import type { Unstable_Config } from "wrangler";
import type { ProjectOptions } from "../../testing/options.ts";
import { type ProjectFile, readProject } from "../../testing/project.ts";

/** What is being checked: one environment of one Wrangler file. */
export interface Target extends ProjectFile {
  /** The same file without the environment. */
  topLevel: Unstable_Config;
  /** Whether it is read as `wrangler dev` would, and not as `wrangler deploy`. */
  isLocal: boolean;
}

export function readTarget(options: ProjectOptions, isLocal: boolean): Target {
  return { ...readProject(options), topLevel: readProject({ ...options, env: "" }).settings, isLocal };
}

/** A key's path in the Wrangler file. */
export function keyIn({ env }: Target, key: string): string {
  return env ? `env.${env}.${key}` : key;
}
