/** Which Worker to run. Every key is optional. */
export interface ProjectOptions {
  /** The folder that the other paths start from. Default: the current one. */
  root?: string | URL | undefined;
  /** The Wrangler file. Default: the nearest `wrangler.json`, `wrangler.jsonc` or `wrangler.toml`. */
  config?: string | URL | undefined;
  /** A named environment, as for `wrangler --env`. Default: `CLOUDFLARE_ENV`, or the top level. */
  env?: string | undefined;
  /** An entry to build in place of the Wrangler file's `main`. */
  main?: string | URL | undefined;
  /** Uses this package's Wrangler file and ready-made Worker, set up by `vars` alone. Default `false`. */
  readyMade?: boolean | undefined;
  /** Variables and secrets, which override those of the Wrangler file and `.dev.vars`. */
  vars?: Record<string, Variable | undefined> | undefined;
  /** Whether to read `.dev.vars` and `.env`, as `wrangler dev` does. Default `true`. */
  devVars?: boolean | undefined;
  /** The path under which your Worker serves the relay's routes. Default `"/"`. */
  basePath?: string | undefined;
}

/** Text, or JSON as `[vars]` can hold it. */
export type Variable = string | number | boolean | null | Variable[] | { [key: string]: Variable };

/** Tests are often plain JavaScript, where a misspelt `scopes` would make a refusal prove nothing. */
export function requireKnownKeys(options: object, known: string[]): void {
  const stray = Object.keys(options).find((key) => !known.includes(key));
  if (stray !== undefined)
    throw new TypeError(`There is no option "${stray}". These exist: ${known.join(", ")}.`);
}
