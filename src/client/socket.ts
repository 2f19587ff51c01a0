import type { Attempt } from "./attempt.ts";
import { type Refusal, RelayClientError } from "./error.ts";
import type { Batch, Take } from "./sse.ts";
import { onAbort } from "./waiting.ts";

const NORMAL_CLOSURE = 1000;
const PINGS_PER_STALL = 3;
const CLOSING_CHECK_MS = 200;

/** Resolves when `take` has had enough or the relay ends the stream. Any other close is a cut. */
export function readSocket(attempt: Attempt, url: string, onOpen: () => void, take: Take): Promise<void> {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(new URL(url, globalThis.location?.href).href.replace(/^http/, "ws"));
    let pinger: ReturnType<typeof setInterval> | undefined;
    // A new thread's socket closes at once, but its close event waits for TCP, which can take ten seconds.
    const closing = setInterval(() => socket.readyState === socket.CLOSING && resolve(), CLOSING_CHECK_MS);
    socket.onopen = () => {
      pinger = setInterval(() => socket.send("ping"), attempt.stallMs / PINGS_PER_STALL);
      attempt.touch();
      onOpen();
    };
    socket.onmessage = ({ data }) => {
      clearInterval(closing);
      attempt.touch();
      if (data === "pong") return;
      try {
        const message: Batch | { error: Refusal } = JSON.parse(data);
        if ("error" in message) throw new RelayClientError(message.error);
        if (!take(message)) return;
        resolve();
      } catch (error) {
        reject(error);
      }
      socket.onmessage = null;
    };
    // Not every runtime follows a failed handshake with a close.
    socket.onerror = () => reject(new Error("The WebSocket closed."));
    socket.onclose = ({ code }) => {
      if (code !== NORMAL_CLOSURE) return reject(new Error(`The WebSocket closed: ${code}.`));
      attempt.touch();
      resolve();
    };
    onAbort(attempt.signal, () => {
      clearInterval(pinger);
      clearInterval(closing);
      socket.onopen = socket.onmessage = null;
      socket.close(NORMAL_CLOSURE);
    });
  });
}
