import { expect, it } from "vitest";
import { hexDigest } from "../../src/base/digest.ts";
import { cancel } from "../support/approvals.ts";
import {
  answer,
  ask,
  CANCEL,
  company,
  decisionsOf,
  runsOf,
  TOLD_CANCEL,
  told,
  vote,
} from "../support/approvers.ts";
import { refusal, sleep } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { user } from "../support/events.ts";
import { ownerOf, threadObject } from "../support/relay.ts";

const [APPROVERS, NEEDED, LIFETIME] = [20, 5, 60_000];
const VOTES = Array.from({ length: APPROVERS }, (_, index) => index);

const WITHDRAWALS = {
  "its own route": (client) => answer(client, CANCEL),
  resume: (client) => client.post(cancel()),
  "a cancel of the run": (client, runId) => client.cancel(runId),
};

function shuffled(moves, seed) {
  const place = (move) => hexDigest(`${seed} ${move}`);
  return moves.toSorted((one, other) => place(one).localeCompare(place(other)));
}

/** The rivals at the start, about the deciding vote and at the end, and then wherever a seed puts them. */
const ORDERS = [
  ["withdraw", ...VOTES, "expire"],
  ["expire", ...VOTES, "withdraw"],
  VOTES.toSpliced(NEEDED, 0, "withdraw", "expire"),
  [...VOTES, "withdraw", "expire"],
  ...[1, 2, 3, 4, 5].map((seed) => shuffled([...VOTES, "withdraw", "expire"], seed)),
];

const RACES = ORDERS.flatMap((order, index) => {
  const route = Object.keys(WITHDRAWALS)[index % 3];
  const [withdrawAt, expireAt] = [order.indexOf("withdraw"), order.indexOf("expire")];
  return [2, 7].map((atOnce) => ({ order, route, withdrawAt, expireAt, atOnce }));
});

it.each(RACES)(
  "twenty approvers race a withdrawal by $route at $withdrawAt and an expiry at $expireAt, $atOnce at once",
  async ({ order, route, atOnce }) => {
    const clock = await stopClock();
    // The hook's wait lets the rivals in between the deciding vote and the call to the agent.
    const beforeRun = () => sleep(3).then(() => true);
    const relay = await company({ approvers: { count: NEEDED, expiresAfterMs: LIFETIME }, beforeRun });
    const { agent, client } = relay;
    const approvers = await Promise.all(VOTES.map(() => relay.colleague()));
    const request = await ask(client);
    const [[{ runId }], thread] = [await runsOf(client), await threadObject(client)];

    const counted = [];
    const rivals = {
      withdraw: () => refusal(WITHDRAWALS[route](client, runId)),
      async expire() {
        // The time passes only once the object has had the requests that were sent before.
        await decisionsOf(client);
        clock.set(LIFETIME);
        return clock.ring(thread);
      },
    };
    const cast = async (approver) => {
      const { status } = await refusal(vote(approver, request));
      expect(status).toBeOneOf([200, 409]);
      if (status === 200) counted.push(ownerOf(approver).subject);
    };
    const moves = [...order];
    const play = async () => {
      for (let move = moves.shift(); move !== undefined; move = moves.shift())
        await (rivals[move]?.() ?? cast(approvers[move]));
    };
    await Promise.all(Array.from({ length: atOnce }, play));
    // A cancelled run tells the agent nothing, so the next message does.
    if ((await told(relay)).calls === 1) await client.run({ messages: [user("u2")] });

    const [outcome, [{ decision, votes }]] = [await told(relay), await decisionsOf(client)];
    expect(votes.map(({ subject }) => subject).sort()).toEqual(counted.sort());
    expect([agent.requests.length, counted.length <= NEEDED]).toEqual([2, true]);
    if (decision === "approved") {
      expect(outcome.approvals[0].approvers.map(({ sub }) => sub).sort()).toEqual(counted);
      expect(new Set(counted).size).toBe(NEEDED);
    } else expect([decision, outcome]).toEqual([expect.toBeOneOf(["withdrawn", "expired"]), TOLD_CANCEL]);
  },
);
