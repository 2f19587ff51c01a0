// Chains are forged here, as a holder of the key could. outbox.test.ts verifies one that the relay made.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt, SignJWT } from "jose";
import { describe, expect, it, onTestFinished } from "vitest";
import { listen } from "../../examples/demo/listen.ts";
import { digest } from "../../src/base/digest.ts";
import { verify } from "../../src/cli/verify/index.ts";
import { scratchFolder } from "../support/command.ts";
import { keyPair } from "../support/tokens.ts";

const folder = scratchFolder("verify");
const [KEY, RETIRED, STRANGER] = await Promise.all([0, 1, 2].map(() => keyPair("ES256", "reused")));
const NAME = { iss: "agui-relay", idp: "https://id.example", tenant: "acme" };
const DECISION = { iat: 1, role: "owner", requester: "ada", decision: "approved", outcome: "approved" };

const sign = ({ alg, kid, key }, typ, claims) =>
  new SignJWT(claims).setProtectedHeader({ alg, kid, typ }).sign(key);
const signReceipt = (claims, key = KEY) => sign(key, "relay-receipt+jwt", claims);

async function extend(receipts, count, key = KEY, extra = {}) {
  if (count === 0) return receipts;
  const link = { seq: receipts.length + 1, prev: receipts.length > 0 ? digest(receipts.at(-1)) : null };
  const about = { jti: crypto.randomUUID(), agent: "default", thread: "t", interrupt: "i" };
  const next = await signReceipt({ ...NAME, ...DECISION, ...link, ...about, ...extra }, key);
  return extend([...receipts, next], count - 1, key, extra);
}

function headOf(receipts, extra = {}, key = KEY) {
  const end = { seq: receipts.length, hash: receipts.length > 0 ? digest(receipts.at(-1)) : null };
  const keys = [RETIRED.publicJwk, KEY.publicJwk];
  return sign(key, "relay-receipt-head+jwt", { ...NAME, iat: 1_800_000_000, first: 1, ...end, keys, ...extra });
}

function file(content, name = crypto.randomUUID()) {
  const path = join(folder, name);
  writeFileSync(
    path,
    content.constructor === Object || Array.isArray(content) ? JSON.stringify(content) : content,
  );
  return path;
}

const CHAIN = await extend(await extend([], 2, RETIRED), 3);
const HEAD = await headOf(CHAIN);
const JWKS = file({ keys: [KEY.publicJwk] });
const page = (receipts, head = HEAD) => ({ receipts, head, nextPage: null });
const PAGES = [page(CHAIN.slice(0, 3)), page(CHAIN.slice(3))];

const check = (content, ...flags) => verify([file(content, "export"), "--keys", JWKS, ...flags]);
const keeping = (head) => ["--head", file(head, "kept")];
const WHOLE = 'Verified: receipts 1 to 5 of tenant "acme" of issuer "https://id.example", as of 2027-01-15';

describe("an export verifies, under today's key alone,", () => {
  const lines = PAGES.map((one) => JSON.stringify(one));
  const pretty = PAGES.map((one) => JSON.stringify({ note: '}"\\', ...one }, null, 2));
  it.each([
    ["as JSON lines", `${lines.join("\n")}\n\n`],
    ["with nothing between pages", lines.join("")],
    ["as an array", JSON.stringify(PAGES, null, "\t")],
    [
      "pretty-printed, with CRLF and each page's BOM",
      `\uFEFF${pretty.join("\n\uFEFF")}`.replaceAll("\n", "\r\n"),
    ],
    ["in UTF-16", Buffer.from(`\uFEFF${lines.join("\r\n")}`, "utf16le")],
  ])("%s", async (_, content) => expect(await check(content)).toContain(WHOLE));

  it("as a file for each page, in a shell's order", async () => {
    const files = [page([]), PAGES[1], PAGES[0]].map((one) => file(one));
    expect(await verify([...files, "--keys", JWKS])).toContain(WHOLE);
  });

  it("as files that overlap, unless they differ", async () => {
    const early = page(CHAIN.slice(1, 3), await headOf(CHAIN.slice(0, 3)));
    const files = [PAGES, early, PAGES].map((one) => file(one));
    expect(await verify([...files, "--keys", JWKS])).toContain(WHOLE);
    const forked = file(page((await extend(CHAIN.slice(0, 2), 1)).slice(1)));
    await expect(verify([...files, forked, "--keys", JWKS])).rejects.toThrow("repeated");
  });

  it("as of the latest of several heads that end alike, in any order", async () => {
    const later = await headOf(CHAIN, { iat: 1_800_086_400 });
    const files = [file(page(CHAIN)), file(page(CHAIN, later))];
    for (const given of [files, files.toReversed()]) {
      const saved = join(folder, crypto.randomUUID());
      expect(await verify([...given, "--keys", JWKS, "--save-head", saved])).toContain("as of 2027-01-16");
      expect(readFileSync(saved, "utf8").trim()).toBe(later);
    }
  });

  it("when the chain grew during it, or the relay was renamed", async () => {
    const longer = await extend(CHAIN, 1, KEY, { iss: "renamed" });
    expect(await check([PAGES[0], page(longer.slice(3), await headOf(longer))])).toContain("receipts 1 to 6");
  });

  it("when retention has taken some or all, or there never were any", async () => {
    expect(await check(page(CHAIN.slice(4), await headOf(CHAIN, { first: 5 })))).toMatch(
      /receipt 5 .*before 5/s,
    );
    expect(await check(page([], await headOf(CHAIN, { first: 6 })))).toMatch(/no receipts.*before 6/s);
    expect(await check(page([], await headOf([])))).toContain("no receipts");
  });
});

describe.each([0, 1, 2, 3, 4])("it fails, naming the place, if the receipt at index %i is", (index) => {
  const place = `export, page 1, entry ${index + 1}:`;
  const [header, , signature] = CHAIN[index].split(".");
  const changed = { ...decodeJwt(CHAIN[index]), decision: "denied" };

  it("changed", async () => {
    const forged = [header, Buffer.from(JSON.stringify(changed)).toString("base64url"), signature].join(".");
    await expect(check(page(CHAIN.with(index, forged)))).rejects.toThrow(`${place} its signature`);
  });

  it("changed and signed again, by a stranger or with the real key", async () => {
    const signedBy = async (key) => page(CHAIN.with(index, await signReceipt(changed, key)));
    await expect(check(await signedBy(STRANGER))).rejects.toThrow(`${place} its signature`);
    await expect(check(await signedBy(KEY))).rejects.toThrow(`entry ${index + 1}`);
  });

  it("removed", async () => {
    const expected = index === 4 ? "page 1, head: the chain goes on to receipt 5" : place;
    await expect(check(page(CHAIN.toSpliced(index, 1)))).rejects.toThrow(expected);
  });

  it("repeated", async () => {
    await expect(check(page(CHAIN.toSpliced(index, 0, CHAIN[index])))).rejects.toThrow(`entry ${index + 2}:`);
  });

  it("swapped with any later one", async () => {
    for (let later = index + 1; later < CHAIN.length; later++)
      await expect(check(page(CHAIN.with(index, CHAIN[later]).with(later, CHAIN[index])))).rejects.toThrow(
        place,
      );
    await expect(
      check(page(CHAIN.toSpliced(index, 1).toSpliced(index ? 0 : 4, 0, CHAIN[index]))),
    ).rejects.toThrow("entry 1:");
  });
});

describe("it fails", () => {
  it.each([
    ["without its first page", async () => PAGES[1], "begins after receipt 3, but the oldest is 1"],
    ["without its last page", async () => PAGES[0], "lacks all from 4"],
    ["with no receipt left", async () => page([]), "begins after receipt 5"],
    ["without its first receipt", async () => page(CHAIN.slice(1)), "Either receipts were removed"],
    ["in reverse", async () => page(CHAIN.toReversed()), "They are out of order"],
    ["from before a rotation", async () => page([], await headOf([], {}, RETIRED)), "If the key was rotated"],
    ["past its head", async () => page(CHAIN, await headOf(CHAIN.slice(0, 4))), "entry 5: receipt 5 is past"],
    ["with a head for a receipt", async () => page([HEAD]), 'entry 1: its typ is "relay-receipt-head+jwt"'],
    ["with a receipt for a head", async () => page(CHAIN, CHAIN[4]), 'head: its typ is "relay-receipt+jwt"'],
    ["with odd claims", async () => page([await signReceipt({ seq: 1 })]), "entry 1: its claims are not valid"],
    ["with no JWS", async () => page(["x"]), "entry 1: it is not a JWS"],
    [
      "with another tenant's receipt",
      async () => page(await extend(CHAIN.slice(0, 4), 1, KEY, { tenant: "other" })),
      'entry 5: it is of tenant "other"',
    ],
    [
      "with a head that vouches for its own key",
      async () => page([], await headOf([], { keys: [STRANGER.publicJwk] }, STRANGER)),
      "head: its signature",
    ],
    [
      "if a retired key has extended it",
      async () => {
        const longer = await extend(CHAIN, 1, RETIRED);
        return [page(CHAIN), page(longer.slice(5), await headOf(longer, {}, RETIRED))];
      },
      "page 2, head: only a retired key",
    ],
    ["if it is empty", async () => " \n", "holds no page"],
    ["if it is cut short", async () => JSON.stringify(PAGES[0]).repeat(2).slice(0, -9), "page 2 is not JSON"],
    ["if it is a refusal", async () => ({ error: { message: "No scope." } }), 'answered: "No scope."'],
    ["if it is something else", async () => CHAIN, "page 1 is not a page"],
  ])("%s", async (_, make, message) => expect(check(await make())).rejects.toThrow(message));
});

describe("a head that was kept elsewhere", async () => {
  const kept = await headOf(CHAIN.slice(0, 2), {}, RETIRED);

  it("agrees with a whole export, and anchors one that follows it, however it was saved", async () => {
    for (const saved of [`${kept}\r\n`, `"${kept}"`, page([], kept)]) {
      expect(await check(PAGES, ...keeping(saved))).toContain("agrees with the kept head");
      expect(await check(page(CHAIN.slice(2)), ...keeping(saved))).toMatch(/receipts 3 to 5.*follows on/s);
    }
    expect(await check(page([]), ...keeping(HEAD))).toContain("no new receipts");
    await expect(check(page(CHAIN.slice(3)), ...keeping(kept))).rejects.toThrow("entry 1: the export begins");
  });

  it("catches a chain that the key's holder cut short or rewrote, which passes without it", async () => {
    const rewritten = await extend(CHAIN.slice(0, 1), 5);
    const cut = page(CHAIN.slice(0, 4), await headOf(CHAIN.slice(0, 4)));
    for (const [forged, message] of [
      [cut, "cut short"],
      [page(rewritten, await headOf(rewritten)), "rewritten"],
      [page([], await headOf(rewritten, { first: 7 })), "nothing ties the two together"],
    ]) {
      expect(await check(forged)).toContain("With no --head");
      await expect(check(forged, ...keeping(HEAD))).rejects.toThrow(message);
    }
    const following = page(rewritten.slice(5), await headOf(rewritten));
    await expect(check(following, ...keeping(HEAD))).rejects.toThrow("rewritten");
    await expect(check(PAGES, ...keeping(await headOf([], { tenant: "other" })))).rejects.toThrow('"other"');
  });

  it("is saved only from an export that verifies, and never over one", async () => {
    const path = join(folder, "saved");
    await expect(check(PAGES[0], "--save-head", path)).rejects.toThrow();
    expect(existsSync(path)).toBe(false);
    await check(PAGES, "--head", file(kept, "saved"), "--save-head", path);
    expect(readFileSync(path, "utf8")).toBe(`${HEAD}\n`);
    await expect(check(PAGES, "--save-head", join(folder, "export"))).rejects.toThrow("did not overwrite");
  });

  it("replaces nothing but a head that the export agrees with", async () => {
    const older = page(CHAIN.slice(0, 4), await headOf(CHAIN.slice(0, 4)));
    for (const [content, message] of [
      [JSON.stringify(KEY.publicJwk), "did not overwrite"],
      [CHAIN[0], "did not overwrite"],
      ["a.b.c", "did not overwrite"],
      [HEAD, "cut short"],
      [await headOf(await extend([], 3)), "rewritten"],
    ])
      for (const flags of [[], keeping(kept)]) {
        const path = file(content);
        await expect(check(older, ...flags, "--save-head", path)).rejects.toThrow(message);
        expect(readFileSync(path, "utf8")).toBe(content);
      }
    expect(await check(page(CHAIN.slice(2)), "--save-head", file(kept))).toContain("follows on");
  });
});

it("a mistake in the arguments or the keys is named", async () => {
  const exported = file(PAGES);
  const server = await listen(({ url }, response) => {
    if (url === "/moved") response.writeHead(302, { Location: "/keys" }).end();
    else if (url === "/") response.writeHead(404).end();
    else response.end(url === "/keys" ? readFileSync(JWKS) : "<html>");
  });
  onTestFinished(server.close);
  expect(await verify([exported, "--keys", `${server.url}/keys`])).toContain(WHOLE);
  for (const [args, message] of [
    [["--keys", JWKS], "takes an export's files"],
    [[exported], "needs --keys"],
    [["-", "--keys", "-"], "Only one file"],
    [[join(folder, "absent"), "--keys", JWKS], "absent cannot be read"],
    [[exported, "--keys", JWKS, "--head", join(folder, "absent")], "Leave out --head the first time"],
    [[exported, "--keys", server.url], `keys are at ${server.url}/.well-known/jwks.json`],
    [[exported, "--keys", exported], "holds no ES256 key"],
    [[exported, "--keys", `${server.url}/page`], "holds no ES256 key"],
    [[exported, "--keys", `${server.url}/moved`], "HTTP 302"],
    [[exported, "--keys", file({ ...KEY.publicJwk, kid: "other" })], 'key "reused" is not among those given'],
    [[exported, "--keys", JWKS, "--head", file("null")], "holds no head"],
    [[exported, "--keys", JWKS, "--head", exported, "--head", exported], "one --head"],
  ])
    await expect(verify(args)).rejects.toThrow(message);
});
