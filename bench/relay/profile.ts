import { once } from "node:events";

const SHOWN = 20;

/** Starts V8's sampling profiler in a Worker. The function it returns prints where the time went. */
export async function startProfile(inspector) {
  const socket = new WebSocket(`ws://${inspector}/main`);
  await once(socket, "open");
  const waiting = new Map();
  socket.onmessage = ({ data }) => {
    const { id, result } = JSON.parse(data);
    waiting.get(id)?.(result);
  };
  const ask = (method, params) =>
    new Promise((resolve) => {
      waiting.set(waiting.size + 1, resolve);
      socket.send(JSON.stringify({ id: waiting.size, method, params }));
    });
  await ask("Profiler.enable");
  await ask("Profiler.setSamplingInterval", { interval: 200 });
  await ask("Profiler.start");
  return async () => {
    print((await ask("Profiler.stop")).profile);
    socket.close();
  };
}

function print({ nodes }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const functions = new Map();
  const visit = ({ callFrame, hitCount = 0, children = [] }, callers) => {
    const name = `${callFrame.functionName || "(anonymous)"}${callFrame.url && `:${callFrame.lineNumber + 1}`}`;
    const total = children.reduce((sum, id) => sum + visit(byId.get(id), [...callers, name]), hitCount);
    const known = functions.get(name) ?? { name, self: 0, total: 0 };
    known.self += hitCount;
    if (!callers.includes(name)) known.total += total;
    functions.set(name, known);
    return total;
  };
  const samples = visit(nodes[0], []);
  for (const order of ["self", "total"]) {
    console.error(`\n  By ${order} time, of ${samples} samples in JavaScript:`);
    for (const entry of [...functions.values()].sort((a, b) => b[order] - a[order]).slice(0, SHOWN)) {
      console.error(`  ${((100 * entry[order]) / samples).toFixed(1).padStart(6)}%  ${entry.name}`);
    }
  }
}
