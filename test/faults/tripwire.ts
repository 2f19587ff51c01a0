// Runs inside workerd. It crashes an object at a chosen write, whichever way the relay makes it.

/** Printed by a process that has stopped dead, and waits for its `kill -9`. */
export const HALTED = "Halted for kill -9.";
/** Some seconds' worth, so that a process whose test has gone does not spin for ever. */
const SPINS = 2e10;

export function halt() {
  console.log(HALTED);
  for (let spin = 0; spin < SPINS; spin++);
}

/** Calls `onWrite` once for all that is written with no wait between, since the platform commits that as one. */
export function watchWrites(storage, onWrite) {
  let isWriting = false;
  function watch(target, method, isWrite = () => true) {
    const original = target[method].bind(target);
    target[method] = (...args) => {
      if (!isWriting && isWrite(...args)) {
        isWriting = true;
        queueMicrotask(() => {
          isWriting = false;
          onWrite();
        });
      }
      return original(...args);
    };
  }
  watch(storage.sql, "exec", (query) => !/^\s*SELECT/.test(query));
  watch(storage, "setAlarm");
  watch(storage, "deleteAll");
}
