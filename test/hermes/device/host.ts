// What a phone gives React Native: timers and native modules. Each is a message to ../phone.ts, which does the work.

const waiting = new Map();
let lastId = 0;

export function tell(name, ...args) {
  print(`@${JSON.stringify({ name, args })}`);
}

const ask = (name, ...args) =>
  new Promise((resolve) => {
    waiting.set(++lastId, resolve);
    tell(name, lastId, ...args);
  });

function timer(repeats) {
  return (callback, ms, ...args) => {
    const id = ++lastId;
    waiting.set(id, () => {
      if (repeats) tell("startTimer", id, ms);
      else waiting.delete(id);
      callback(...args);
    });
    tell("startTimer", id, ms);
    return id;
  };
}

const forwarding = (module, ...names) =>
  Object.fromEntries(names.map((name) => [name, (...args) => tell(`${module}.${name}`, ...args)]));

const MODULES = {
  PlatformConstants: { getConstants: () => ({}) },
  Networking: forwarding("http", "sendRequest", "abortRequest"),
  WebSocketModule: forwarding("socket", "connect", "send", "close"),
  BlobModule: { ...forwarding("blob", "createFromParts"), getConstants: () => ({}), addNetworkingHandler() {} },
  FileReaderModule: {
    readAsText: (blob) => ask("blob.readAsText", blob),
    readAsDataURL: (blob) => ask("blob.readAsDataURL", blob),
  },
};
const log = (...values) => tell("log", values.map((value) => value?.stack ?? String(value)).join(" "));

Object.assign(globalThis, {
  nativeModuleProxy: MODULES,
  answer: (id, value) => waiting.get(id)?.(value),
  setTimeout: timer(false),
  setInterval: timer(true),
  clearTimeout: (id) => waiting.delete(id),
  clearInterval: (id) => waiting.delete(id),
  performance: { now: Date.now },
  queueMicrotask: (callback) => setImmediate(callback),
  console: { log, warn: log, error: log },
});
HermesInternal.enablePromiseRejectionTracker({ allRejections: true, onUnhandled: (_id, error) => log(error) });

// React Native's Hermes has these two. Version 0.12, the last on npm that runs from a command line, does not.
Object.defineProperty(Array.prototype, "at", {
  value(index) {
    return this[index < 0 ? this.length + index : index];
  },
});
Promise.allSettled = (promises) =>
  Promise.all(
    promises.map((promise) =>
      Promise.resolve(promise).then(
        (value) => ({ status: "fulfilled", value }),
        (reason) => ({ status: "rejected", reason }),
      ),
    ),
  );
