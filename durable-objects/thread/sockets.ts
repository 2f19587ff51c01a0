import { unavailable } from "../../src/base/errors.ts";
import type { Limits } from "../../src/config/limits.ts";
import { type Replan, type Subscription, UNSENT_BYTES } from "./subscriber.ts";

/** `send` never blocks, so a socket this far behind is left alone until it has drained. */
const BACKLOG_BYTES = 1024 * 1024;
/** What a socket may hold however far behind the others are, so that they cannot stop its live text. */
const ASSURED_BYTES = 64 * 1024;
/** Room past the shared limit for sockets with nothing unsent. A stalled one can use it only once. */
const RESERVE_BYTES = 16 * 1024 * 1024;
const DRAIN_CHECK_MS = 50;

const Close = { done: 1000, unexpectedMessage: 1003, dropped: 1013 };

export interface SocketFeed {
  head(): number;
  /** The next batch after a position, as a message; none if it has no shown events. */
  messageAfter(after: number): { text: string | undefined; through: number };
  /** Gives stored files their URLs. */
  link(text: string, origin: string | undefined): string;
}

/** Kept on the socket itself, so that it outlives hibernation. */
interface Attachment extends Subscription {
  openedAt: number;
}

/** A thread's WebSockets. Nothing here keeps the object awake while they are idle. */
export class Sockets {
  readonly #ctx: DurableObjectState;
  readonly #feed: SocketFeed;
  readonly #limits: Limits;
  readonly #backlogs = new WeakMap<WebSocket, { bytes: number; since: number }>();
  /** The length of a message that found no room, so that it is not read from storage again until it would. */
  readonly #unfitted = new WeakMap<WebSocket, number>();
  /** Asking the runtime costs microseconds, which each token would pay. */
  #hasNone = false;
  #retry: ReturnType<typeof setTimeout> | undefined;

  constructor(ctx: DurableObjectState, feed: SocketFeed, limits: Limits) {
    this.#ctx = ctx;
    this.#feed = feed;
    this.#limits = limits;
  }

  get count(): number {
    return this.#open().length;
  }

  add(subscription: Subscription, catchUp: string | undefined): Response {
    if (catchUp && !this.#hasRoom(catchUp.length, UNSENT_BYTES))
      throw unavailable("This thread's other WebSockets hold too much that is unsent. Try again.");
    const others = this.#open().sort(
      (left, right) => attachmentOf(right).openedAt - attachmentOf(left).openedAt,
    );
    for (const oldest of others.slice(this.#limits.subscribers - 1))
      oldest.close(Close.dropped, "Too many subscribers.");
    const { 0: client, 1: socket } = new WebSocketPair();
    this.#ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    this.#ctx.acceptWebSocket(socket);
    this.#hasNone = false;
    socket.serializeAttachment({ ...subscription, openedAt: Date.now() } satisfies Attachment);
    if (catchUp) socket.send(this.#feed.link(catchUp, subscription.origin));
    this.#deliver(socket);
    return new Response(null, { status: 101, webSocket: client });
  }

  notify(): void {
    for (const socket of this.#open()) this.#deliver(socket);
  }

  replan(plan: Replan<string>): void {
    for (const socket of this.#open()) {
      const { waiting, openedAt, origin } = attachmentOf(socket);
      if (!waiting) continue;
      const { subscription, preamble } = plan(waiting);
      socket.serializeAttachment({ ...subscription, openedAt, origin } satisfies Attachment);
      if (preamble && this.#hasRoom(Number.POSITIVE_INFINITY, UNSENT_BYTES))
        socket.send(this.#feed.link(preamble(), origin));
      else if (preamble) socket.close(Close.dropped, "Reconnect.");
    }
  }

  /** Ends at the log's head every socket that may not go on past `time`. */
  endBy(time: number): void {
    for (const socket of this.#open()) {
      const attached = attachmentOf(socket);
      if (attached.followUntil <= time && !attached.waiting)
        socket.serializeAttachment({ ...attached, until: attached.until ?? this.#feed.head() });
    }
    this.notify();
  }

  /** Sends what each socket can take now, and closes them all. */
  close(): void {
    this.endBy(Number.POSITIVE_INFINITY);
    for (const socket of this.#open()) socket.close(Close.dropped, "The thread was erased.");
  }

  #open(): WebSocket[] {
    const sockets = this.#hasNone ? [] : this.#ctx.getWebSockets();
    this.#hasNone = sockets.length === 0;
    return sockets.filter((socket) => socket.readyState === WebSocket.OPEN);
  }

  #deliver(socket: WebSocket): void {
    const attached = attachmentOf(socket);
    if (attached.waiting) return;
    const end = Math.min(attached.until ?? Number.POSITIVE_INFINITY, this.#feed.head());
    try {
      while (attached.after < end && this.#canTake(socket, this.#unfitted.get(socket))) {
        const { text, through } = this.#feed.messageAfter(attached.after);
        this.#unfitted.set(socket, text?.length ?? 0);
        if (!this.#canTake(socket, text?.length)) break;
        if (text) socket.send(this.#feed.link(text, attached.origin));
        this.#unfitted.delete(socket);
        attached.after = through;
        this.#backlogs.delete(socket);
      }
      socket.serializeAttachment(attached);
      if (attached.after < end) this.#awaitDrain(socket);
      else if (attached.until !== undefined) socket.close(Close.done);
    } catch {
      // Its position was trimmed from the log, or the connection has just gone.
      socket.close(Close.dropped, "Reconnect.");
    }
  }

  #canTake({ bufferedAmount }: WebSocket, length = 0): boolean {
    const limit = UNSENT_BYTES + (bufferedAmount === 0 ? RESERVE_BYTES : 0);
    return bufferedAmount < BACKLOG_BYTES && this.#hasRoom(bufferedAmount + length, limit);
  }

  /** Each socket queues its own copy, and a closed one keeps its queue until the connection has gone. */
  #hasRoom(held: number, limit: number): boolean {
    if (held <= ASSURED_BYTES) return true;
    return this.#ctx.getWebSockets().reduce((sum, socket) => sum + socket.bufferedAmount, 0) < limit;
  }

  #awaitDrain(socket: WebSocket): void {
    const known = this.#backlogs.get(socket);
    if (known?.bytes !== socket.bufferedAmount)
      this.#backlogs.set(socket, { bytes: socket.bufferedAmount, since: Date.now() });
    else if (Date.now() - known.since >= this.#limits.stallMs) socket.close(Close.dropped, "Stalled.");
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      this.notify();
    }, DRAIN_CHECK_MS);
  }
}

function attachmentOf(socket: WebSocket): Attachment {
  return socket.deserializeAttachment();
}

/** Sockets only listen. `ping` is answered by the platform, without waking the object. */
export function refuseMessage(socket: WebSocket): void {
  socket.close(Close.unexpectedMessage, "Send nothing but ping.");
}
