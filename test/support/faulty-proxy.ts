import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Numbers in [0, 1) that depend on the seed alone. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

const FAULTS = {
  reset: (client) => client.resetAndDestroy(),
  halfClose: (client) => client.end(),
  stall: () => {},
};

/**
 * A TCP proxy to a loopback port. `plan()` may doom each connection: `{fault, direction, afterBytes}`.
 * `faults` counts those that struck.
 */
export async function faultyProxy(url, plan) {
  const faults = { reset: 0, halfClose: 0, stall: 0 };
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const relay = connect({ port: Number(new URL(url).port), host: "127.0.0.1", noDelay: true });
    const doom = plan();
    let struck = false;
    const forward = (from, to, direction) => {
      let left = doom?.direction === direction ? doom.afterBytes : Number.POSITIVE_INFINITY;
      sockets.add(from);
      from.on("data", (bytes) => {
        if (struck) return;
        if (bytes.length <= left) {
          left -= bytes.length;
          return void to.write(bytes);
        }
        struck = true;
        faults[doom.fault]++;
        to.write(bytes.subarray(0, left), () => client.destroyed || FAULTS[doom.fault](client));
      });
      from.on("error", () => {});
      from.on("close", () => {
        sockets.delete(from);
        if (from === client) relay.destroy();
        else if (!struck) client.end();
      });
    };
    forward(client, relay, "up");
    forward(relay, client, "down");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cutAll();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, faults, cutAll };
}
