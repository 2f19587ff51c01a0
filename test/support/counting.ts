import { onTestFinished } from "vitest";
import { RedactionStream } from "../../src/guard/redaction/stream.ts";

/** Adds up `weigh(...arguments)` over the calls of a method, until the test ends. `take()` starts the count again. */
export function countCalls(holder, name, weigh) {
  const real = holder[name];
  let count = 0;
  holder[name] = function (...values) {
    const result = real.apply(this, values);
    count += weigh(values, result);
    return result;
  };
  onTestFinished(() => {
    holder[name] = real;
  });
  return {
    take() {
      const counted = count;
      count = 0;
      return counted;
    },
  };
}

/** The characters that the guard's rules read. */
export const countGuarded = () => countCalls(RedactionStream.prototype, "push", ([text]) => text.length);

export async function storedBytes(thread) {
  const query =
    "SELECT sum(length(body)) AS bytes FROM (SELECT body FROM log UNION ALL SELECT body FROM documents)";
  return (await thread.sql(query))[0].bytes;
}
