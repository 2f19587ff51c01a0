import { compactVerify, decodeProtectedHeader, type JWK } from "jose";
import type { z } from "zod";
import { describeIssues } from "../../base/issues.ts";
import { parseJson } from "../../base/json.ts";
import { HEAD_TYPE, type Head, headSchema } from "../../protocol/receipts.ts";
import type { LocatedJws } from "./files.ts";

/** The claims of a JWS whose type and signature have been checked. */
export type Verified<Claims> = Claims & LocatedJws;

export async function verified<Claims>(
  found: LocatedJws,
  typ: string,
  schema: z.ZodType<Claims>,
  keys: readonly JWK[],
): Promise<Verified<Claims>> {
  const { jws, location } = found;
  const header = headerOf(found);
  if (header.typ !== typ)
    throw new Error(`${location}: its typ is ${JSON.stringify(header.typ)}, not "${typ}".`);
  // An operator may have given a new key the kid of an old one.
  const candidates = keys.filter(({ kid }) => kid === undefined || kid === header.kid);
  for (const key of candidates) {
    const result = await compactVerify(jws, key, { algorithms: ["ES256"] }).catch(() => {});
    if (!result) continue;
    const claims = schema.safeParse(parseJson(new TextDecoder().decode(result.payload)));
    if (!claims.success)
      throw new Error(`${location}: its claims are not valid. ${describeIssues(claims.error)}`);
    return { ...claims.data, ...found };
  }
  const kid = JSON.stringify(header.kid);
  const hint =
    typ === HEAD_TYPE
      ? " If the key was rotated since, add the pages since then, or the key set of that day."
      : "";
  throw new Error(
    candidates.length > 0
      ? `${location}: its signature does not verify under the key ${kid}. It was changed, or another key signed it.${hint}`
      : `${location}: its key ${kid} is not among those given, nor listed by a head that one of those signed.${hint}`,
  );
}

/**
 * The given keys, and those that they vouch for by having signed a head that lists them. A listed key vouches for
 * no other, since it may have been retired because it leaked.
 */
export async function trustedKeys(
  given: readonly JWK[],
  heads: readonly LocatedJws[],
): Promise<{ keys: JWK[]; vouching: Verified<Head>[] }> {
  const vouching: Verified<Head>[] = [];
  for (const head of heads) {
    // One that fails here is checked again under all the keys, and named then.
    await verified(head, HEAD_TYPE, headSchema, given).then(
      (claims) => vouching.push(claims),
      () => {},
    );
  }
  const listed = new Map(vouching.flatMap(({ keys }) => keys).map((key) => [JSON.stringify(key), key]));
  return { keys: [...given, ...listed.values()], vouching };
}

function headerOf({ jws, location }: LocatedJws): { typ?: string; kid?: string } {
  try {
    return decodeProtectedHeader(jws);
  } catch {
    throw new Error(`${location}: it is not a JWS.`);
  }
}
