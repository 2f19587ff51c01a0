// Checks that an export is one tenant's whole chain. Each error begins with the place where it is not.
import type { JWK } from "jose";
import { digest } from "../../base/digest.ts";
import { HEAD_TYPE, type Head, headSchema, RECEIPT_TYPE, receiptSchema } from "../../protocol/receipts.ts";
import type { LocatedJws, Page } from "./files.ts";
import { trustedKeys, type Verified, verified } from "./signatures.ts";

/** What the chain needs of a receipt. The rest is not kept, since there may be millions. */
interface Link {
  seq: number;
  prev: string | null;
  hash: string;
  location: string;
}

type Signed = Verified<Head>;
type Named = Verified<Pick<Head, "idp" | "tenant">>;

export interface CheckedChain {
  /** The first receipt's `seq`, or one more than the head's if there is none. */
  start: number;
  /** Whether it begins where the kept head ends, and not with the oldest receipt. */
  isIncremental: boolean;
  head: Signed;
  kept: Signed | undefined;
}

/**
 * `files` may come in any order, since a shell lists page-10.json before page-2.json, and may overlap. The chain must
 * agree with all of `keptHeads`, and may follow on from the first.
 */
export async function checkChain(
  files: Page[][],
  given: JWK[],
  keptHeads: LocatedJws[],
): Promise<CheckedChain> {
  const allHeads = [...files.flat().map(({ head }) => head), ...keptHeads];
  const { keys, vouching } = await trustedKeys(given, allHeads);
  const allKept = await Promise.all(keptHeads.map((found) => verified(found, HEAD_TYPE, headSchema, keys)));
  const [kept] = allKept;
  const parts: Part[] = [];
  for (const pages of files) parts.push(await verifiedPart(pages, keys));
  parts.sort((left, right) => startOf(left) - startOf(right) || left.links.length - right.links.length);
  const heads = parts.flatMap((part) => part.heads);
  const links = joined(parts);
  const ends = parts
    .flatMap((part) => part.heads.slice(-1))
    .sort((left, right) => left.seq - right.seq || left.iat - right.iat);
  const [firstHead, head] = [heads[0], ends.at(-1)];
  if (!firstHead || !head) throw new Error("There is no page to check.");
  const statements = [...heads, ...allKept];
  for (const statement of statements) requireSameTenant(statement, firstHead);
  const later = allKept.find(({ seq }) => seq > head.seq);
  if (later)
    throw new Error(
      `${head.location}: it ends at receipt ${head.seq}, and the kept head at ${later.seq}. The chain was cut short, or this export is the older.`,
    );

  const start = startOf({ heads, links });
  const isIncremental = start !== firstHead.first;
  if (isIncremental && kept?.seq !== start - 1) throw wrongStart(links, start, firstHead, kept);
  requireLinked(links);
  const last = links.at(-1);
  if (last && last.seq > head.seq)
    throw new Error(
      `${last.location}: receipt ${last.seq} is past the last page's head, which ends at ${head.seq}.`,
    );
  const before = links[0] ? links[0].prev : head.hash;
  for (const statement of statements) requireAgreement(statement, { start, before, links });
  if (!vouching.some(({ seq }) => seq === head.seq))
    throw new Error(
      `${head.location}: only a retired key signed the chain's end. Add a page that is exported today.`,
    );
  return { start, isIncremental, head, kept };
}

/** One file. */
interface Part {
  heads: Signed[];
  links: Link[];
}

async function verifiedPart(pages: Page[], keys: JWK[]): Promise<Part> {
  const part: Part = { heads: [], links: [] };
  for (const page of pages) {
    const head = await verified(page.head, HEAD_TYPE, headSchema, keys);
    part.heads.push(head);
    for (const found of page.receipts) {
      const receipt = await verified(found, RECEIPT_TYPE, receiptSchema, keys);
      requireSameTenant(receipt, head);
      part.links.push({
        seq: receipt.seq,
        prev: receipt.prev,
        hash: digest(found.jws),
        location: found.location,
      });
    }
  }
  return part;
}

/** What a file begins with is left out as far as the files before it have the very same receipts. */
function joined(parts: readonly Part[]): Link[] {
  const all: Link[] = [];
  for (const { links } of parts) {
    const offset = (links[0]?.seq ?? 0) - (all[0]?.seq ?? 0);
    const firstNew = links.findIndex(({ hash }, index) => hash !== all[offset + index]?.hash);
    if (firstNew >= 0) for (const link of links.slice(firstNew)) all.push(link);
  }
  return all;
}

function startOf({ heads, links }: Part): number {
  return links[0]?.seq ?? (heads.at(-1)?.seq ?? 0) + 1;
}

export function describeTenant({ idp, tenant }: Pick<Head, "idp" | "tenant">): string {
  return `${tenant === undefined ? "" : `tenant ${JSON.stringify(tenant)} of `}issuer ${JSON.stringify(idp)}`;
}

/** `iss` may differ: a relay that is renamed goes on with the same chain. */
function requireSameTenant(one: Named, other: Named): void {
  if (one.idp === other.idp && one.tenant === other.tenant) return;
  throw new Error(
    `${one.location}: it is of ${describeTenant(one)}, and the rest of ${describeTenant(other)}.`,
  );
}

function wrongStart(links: readonly Link[], start: number, head: Signed, kept?: Head): Error {
  const { location } = links[0] ?? head;
  const earlier = links.find(({ seq }) => seq < start);
  if (earlier)
    return new Error(
      `${location}: receipt ${start} comes before receipt ${earlier.seq}. They are out of order.`,
    );
  const begins = links.length > 0 ? "begins" : "has no receipt, so it begins";
  const cause = kept
    ? `, and the kept head is followed by ${kept.seq + 1}.`
    : ". Either receipts were removed, or it was made with `after` and needs the head that it follows as --head.";
  return new Error(
    `${location}: the export ${begins} after receipt ${start - 1}, but the oldest is ${head.first}${cause}`,
  );
}

function requireLinked(links: readonly Link[]): void {
  for (const [index, { seq, prev, location }] of links.entries()) {
    const earlier = links[index - 1];
    if (seq === 1 && prev !== null)
      throw new Error(`${location}: receipt 1 has a prev, but nothing comes before it.`);
    if (!earlier) continue;
    if (seq !== earlier.seq + 1)
      throw new Error(
        `${location}: receipt ${earlier.seq + 1} belongs here, and this is ${seq}. One is missing, repeated or out of order.${seq <= earlier.seq ? " Exports that overlap must each be in a file of their own." : ""}`,
      );
    if (prev !== earlier.hash)
      throw new Error(
        `${earlier.location}: receipt ${earlier.seq} is not the one that receipt ${seq} follows. One of them was replaced.`,
      );
  }
}

/** `before` is the hash of the receipt that comes before `start`. */
function requireAgreement(
  { seq, hash, location }: Signed,
  { start, before, links }: { start: number; before: string | null; links: readonly Link[] },
): void {
  const end = start + links.length - 1;
  const link = links[seq - start];
  if (seq > end)
    throw new Error(
      `${location}: the chain goes on to receipt ${seq}, but the export lacks all from ${end + 1}.`,
    );
  // Letting this pass would let a rewritten chain dodge a kept head, by claiming that retention took its start.
  if (seq < start - 1)
    throw new Error(
      `${location}: it ends at receipt ${seq} and the export begins with ${start}, so nothing ties the two together.`,
    );
  if (hash !== (link ? link.hash : before))
    throw new Error(
      `${location}: it states another receipt ${seq} than the export has${link ? ` (${link.location})` : ""}. The chain was rewritten.`,
    );
}
