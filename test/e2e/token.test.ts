import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt, jwtVerify } from "jose";
import { expect, it } from "vitest";
import { parseClaims } from "../../src/cli/claims.ts";
import { cli } from "../support/cli.ts";
import { scratchFolder } from "../support/command.ts";
import { hmac } from "../support/tokens.ts";

it.each([
  [["plan=pro", " name = Ada Lovelace ", "empty="], { plan: "pro", name: "Ada Lovelace", empty: "" }],
  [["limit=500", "rate=-0.50", "admin=true", "gone=null"], { limit: 500, rate: -0.5, admin: true, gone: null }],
  [["a=007", "b=12e45", "c=1234567890123456789"], { a: "007", b: "12e45", c: "1234567890123456789" }],
  [['a="500"', "b='500'", "c=x=y,z"], { a: "500", b: "500", c: "x=y,z" }],
  [["https://app.example/roles=admin"], { "https://app.example/roles": "admin" }],
  [['a=["x",1]', "b=[x, 1]", "c=['x']", "d=[]"], { a: ["x", 1], b: ["x", 1], c: ["x"], d: [] }],
  [["role=a", "role=b", "role=c"], { role: ["a", "b", "c"] }],
  [['o={"id":"acme"}', '{"plan":"a=b","seats":3}'], { o: { id: "acme" }, plan: "a=b", seats: 3 }],
])("--claim reads %j", (given, claims) => expect(parseClaims(given)).toEqual(claims));

it.each([
  ["plan", "NAME=VALUE"],
  ["=pro", "NAME=VALUE"],
  ["o={id:acme}", "single quotes"],
  ["roles=[a,", "single quotes"],
])("--claim %s is refused", (given, cure) => expect(() => parseClaims([given])).toThrow(cure));

it("token signs the tenant, scopes and claims, which override its own", async () => {
  const [cwd, { secret, key }] = [scratchFolder("token"), hmac()];
  writeFileSync(
    join(cwd, ".dev.vars"),
    `AUTH_SECRET=${secret}\nAUTH_ISSUER=i\nAUTH_AUDIENCE=a\nAUTH_TENANT_CLAIM=org`,
  );
  const flags = '--tenant acme --scope a --scope b --claim plan=pro --claim=auth_time=5 --claims {"seats":3}';
  const { stdout } = await cli(["token", ...flags.split(" ")], { cwd });
  expect((await jwtVerify(stdout.trim(), key, { issuer: "i", audience: "a" })).payload).toMatchObject({
    ...{ sub: "local-user", org: "acme", scope: "a b", exp: expect.any(Number) },
    ...{ plan: "pro", auth_time: 5, seats: 3 },
  });
});

it("the command in docs/policy-tests.md works straight after init", async () => {
  const cwd = scratchFolder("token");
  await cli(["init"], { cwd });
  const [, command] = readFileSync("docs/policy-tests.md", "utf8").match(/npx agui-relay (token .*?)```/s);
  const words = [...command.matchAll(/"(.*?)"|'(.*?)'|[^\s\\]+/g)].map(([word, a, b]) => a ?? b ?? word);
  const { stdout } = await cli(words, { cwd });
  expect(decodeJwt(stdout.trim())).toMatchObject({ sub: "ada", payment_limit: 500, org: { id: "acme" } });
});
