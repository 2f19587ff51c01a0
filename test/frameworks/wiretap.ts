import { request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { decodeJwt, decodeProtectedHeader, SignJWT } from "jose";
import { listen } from "../../examples/demo/listen.ts";
import { tagIn } from "./model/replies.ts";

const AFTER_BLANK_LINE = /(?<=\n\r?\n)/;

/**
 * Passes the relay's requests to the agent, hang-ups included, and keeps both sides in `lines`.
 * It changes nothing unless it is told to.
 */
export async function startWiretap(agentUrl, relayKey) {
  const exchanges = [];
  const tags = new Map();
  let withholds = false;
  const wire = {
    lines: [],
    /** The requests about a cell's threads, each with its `status` and the `frames` that were passed back whole. */
    exchanges: (tag) => exchanges.filter(({ thread }) => tags.get(thread) === tag),
    /** Breaks a cell's connections, at both ends. */
    cut(tag) {
      for (const exchange of wire.exchanges(tag)) exchange.cut();
    },
    /** Has the next run's assertion signed again without its approvals. */
    withholdApprovals() {
      withholds = true;
    },
    /** Set it to stall a connection: if it returns a number, only that much of the frame is passed on, and no more. */
    stallsAt: (_tag, _frame) => undefined,
  };

  function passBack(answer, response, exchange) {
    let unfinished = "";
    let isStalled = false;
    function pass(frame) {
      if (isStalled || !exchange.isOpen) return;
      const length = wire.stallsAt(tags.get(exchange.thread), frame);
      isStalled = length !== undefined;
      const passed = frame.slice(0, length);
      response.write(passed);
      if (!isStalled) exchange.frames.push(frame);
      wire.lines.push(...(passed.match(/.+/g) ?? []).map((line) => `< ${line}`));
    }
    exchange.status = answer.statusCode;
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.setEncoding("utf8").on("data", (chunk) => {
      const frames = (unfinished + chunk).split(AFTER_BLANK_LINE);
      unfinished = /\n\r?\n$/.test(frames.at(-1)) ? "" : frames.pop();
      frames.forEach(pass);
    });
    answer.on("end", () => {
      if (unfinished) pass(unfinished);
      if (!isStalled) response.end();
    });
    answer.on("error", exchange.cut);
  }

  const server = await listen(async (request, response) => {
    const body = await buffer(request);
    const { method, headers } = request;
    const thread = headers["relay-thread"];
    wire.lines.push(`> ${method} ${method === "POST" ? body : (headers["last-event-id"] ?? "")}`);
    if (!tags.get(thread)) tags.set(thread, tagIn(String(body)));
    if (withholds && method === "POST") {
      withholds = false;
      headers["relay-assertion"] = await withoutApprovals(headers["relay-assertion"], relayKey);
    }
    const onward = httpRequest(new URL(request.url, agentUrl), { method, headers, agent: false });
    const exchange = {
      method,
      thread,
      lastEventId: headers["last-event-id"],
      frames: [],
      isOpen: true,
      cut() {
        exchange.isOpen = false;
        response.destroy();
        onward.destroy();
      },
    };
    exchanges.push(exchange);
    response.on("close", exchange.cut);
    onward.on("response", (answer) => passBack(answer, response, exchange));
    onward.on("error", exchange.cut).end(body);
  });
  return Object.assign(wire, server);
}

function withoutApprovals(assertion, key) {
  const claims = { ...decodeJwt(assertion), approvals: [] };
  return new SignJWT(claims).setProtectedHeader(decodeProtectedHeader(assertion)).sign(key);
}
