// The metered relay, with a way to give a tenant a long past without running its threads.
import { hexDigest } from "../../../src/base/digest.ts";
import { tenantKey } from "../../../src/config/caller.ts";
import relay from "./metered.ts";

export { Owner, Tenant, Thread } from "./metered.ts";

function request(requester) {
  const id = hexDigest(crypto.randomUUID()) + "0".repeat(16);
  const argumentsSha256 = "A".repeat(43);
  const approval = {
    ...{ id, agent: "default", requester, argumentsSha256, votes: [], needs: [{ count: 1, scopes: [] }] },
    tool: { name: "send_payment", arguments: '{"amount":50000,"to":"acme"}' },
    requestedAt: new Date().toISOString(),
    expiresAt: new Date(Date.now() + 86_400_000).toISOString(),
  };
  const receipt = (role, sub, outcome) => ({
    ...{ jti: crypto.randomUUID(), iat: Math.floor(Date.now() / 1000), role, sub, requester, outcome },
    ...{ decision: "approved", agent: "default", thread: id, interrupt: "i", approval: id },
    ...{ tool: "send_payment", arguments_sha256: argumentsSha256, record: { amount: 50_000 } },
  });
  return {
    approval,
    asked: receipt("owner", requester, "pending"),
    voted: receipt("approver", "boss", "approved"),
  };
}

/** Opens `count` requests and decides all but the first `open`, by the calls that threads make. */
async function seed(env, { tenant, count, open }) {
  const object = env.TENANTS.getByName(hexDigest(tenantKey(tenant)));
  const requests = Array.from({ length: count }, (_, index) => request(`user-${index}`));
  const column = (key, from = 0) => requests.slice(from).map((one) => one[key]);
  await object.record(tenant, column("asked"), column("approval"));
  await object.record(tenant, column("voted", open), []);
  return (await object.receipts(tenant, 0, 1)).head;
}

export default {
  async fetch(request, env, ctx) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/seed") return relay.fetch(request, env, ctx);
    return Response.json(await seed(env, JSON.parse(searchParams.get("batch"))));
  },
};
