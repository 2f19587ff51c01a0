import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
// Node's own WebSocket reports a close only when the server hangs up, which local workerd puts off for 10 s.
import WebSocket from "ws";

const ABNORMAL_CLOSURE = 1006;
const FOLDER = { darwin: "osx-bin", win32: "win64-bin" }[process.platform] ?? "linux64-bin";
const HERMES = join(import.meta.dirname, "node_modules/hermes-engine-cli", FOLDER, "hermes");

/** In ASCII, so that the REPL's encoding does not matter. */
const literal = (value) =>
  JSON.stringify(value ?? null).replace(
    /[\u007f-\uffff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/**
 * Runs the app in Hermes. That has no input or output but its REPL, so this process does the work of React Native's
 * native modules. `files` are by `file:` URL.
 */
export function startPhone(app, options, files = {}) {
  const hermes = spawn(HERMES, ["-w", "-prompt=", "-prompt2="]);
  const timers = new Set();
  const phone = {
    renders: [],
    logs: [],
    requests: [],
    /** Evaluates a statement in the app, where `chat` is the hook's latest value. */
    run(code) {
      if (!hermes.killed) hermes.stdin.write(`try { ${code} } catch (error) { console.error(error) }\n`);
    },
    shows: (view) =>
      expect.poll(() => ({ logs: phone.logs, ...phone.renders.at(-1) })).toMatchObject({ logs: [], ...view }),
    kill() {
      hermes.kill();
      for (const timer of timers) clearTimeout(timer);
      for (const socket of sockets.values()) socket.close();
    },
  };
  const call = (name, ...args) => phone.run(`void ${name}(${args.map(literal)})`);
  const emit = (name, event) => call("emit", name, event);
  const blobs = new Map();
  const bytesOf = ({ blobId, offset, size }) => blobs.get(blobId).subarray(offset, offset + size);
  const requests = new Map();
  const sockets = new Map();

  async function sendRequest(method, url, id, headers, data, responseType) {
    const { signal } = requests.set(id, new AbortController()).get(id);
    const body = data.blob ? bytesOf(data.blob) : data.string;
    phone.requests.push({ method, url, size: body?.length ?? 0 });
    try {
      if (body) emit("didSendNetworkData", [id, Math.floor(body.length / 2), body.length]);
      const file = files[url];
      const response = file
        ? new Response(file.bytes, { headers: { "Content-Type": file.mimeType } })
        : await fetch(url, { method, headers, body, signal });
      emit("didReceiveNetworkResponse", [id, response.status, Object.fromEntries(response.headers), url]);
      const bytes = Buffer.from(await response.arrayBuffer());
      const blob = {
        blobId: `${id}`,
        offset: 0,
        size: bytes.length,
        type: response.headers.get("Content-Type"),
      };
      blobs.set(blob.blobId, bytes);
      emit("didReceiveNetworkData", [id, responseType === "blob" ? blob : bytes.toString()]);
      emit("didCompleteNetworkResponse", [id, null]);
    } catch (error) {
      if (!signal.aborted) emit("didCompleteNetworkResponse", [id, String(error)]);
    }
  }

  function connect(url, _protocols, _options, id) {
    const socket = new WebSocket(url);
    sockets.set(id, socket);
    socket.onopen = () => emit("websocketOpen", { id, protocol: "" });
    socket.onmessage = ({ data }) => emit("websocketMessage", { id, type: "text", data });
    socket.onerror = () => {}; // A close follows.
    socket.onclose = ({ code, reason }) =>
      code === ABNORMAL_CLOSURE
        ? emit("websocketFailed", { id, message: "Reset" })
        : emit("websocketClosed", { id, code, reason });
  }

  const handlers = {
    render: (view) => phone.renders.push(view),
    log: (line) => phone.logs.push(line),
    startTimer: (id, ms) => timers.add(setTimeout(call, ms ?? 0, "answer", id)),
    "http.sendRequest": sendRequest,
    "http.abortRequest": (id) => requests.get(id).abort(),
    "socket.connect": connect,
    "socket.send": (text, id) => sockets.get(id).send(text),
    "socket.close": (code, reason, id) => sockets.get(id).close(code, reason),
    "blob.createFromParts": (parts, id) =>
      blobs.set(
        id,
        Buffer.concat(parts.map(({ type, data }) => (type === "blob" ? bytesOf(data) : Buffer.from(data)))),
      ),
    "blob.readAsText": (id, blob) => call("answer", id, bytesOf(blob).toString()),
    "blob.readAsDataURL": (id, blob) =>
      call("answer", id, `data:${blob.type};base64,${bytesOf(blob).toString("base64")}`),
  };
  createInterface(hermes.stdout).on("line", (line) => {
    if (hermes.killed || line === "undefined" || line === "") return;
    const { name, args } = line.startsWith("@") ? JSON.parse(line.slice(1)) : { name: "log", args: [line] };
    handlers[name](...args);
  });
  createInterface(hermes.stderr).on("line", handlers.log);
  hermes.stdin.on("error", (error) => hermes.killed || handlers.log(String(error)));
  onTestFinished(phone.kill);
  phone.run(`void Function(${literal(app)})()`);
  call("openChat", options);
  return phone;
}
