import { until } from "./client.ts";
import { fetchRelay } from "./relay.ts";

export const ticketFor = async (client, threadId) =>
  (await client.json("POST", `${client.threadPath(threadId)}/tickets`)).ticket;
export const eventsWith = (ticket, query = "", init) =>
  fetchRelay(`/v1/agents/default/threads/t/events?ticket=${ticket}${query}`, init);

export async function connect(client, query = "") {
  const { webSocket } = await eventsWith(await ticketFor(client), query, { headers: { Upgrade: "websocket" } });
  const socket = { messages: [], closeCode: undefined, send: (text) => webSocket.send(text) };
  webSocket.addEventListener("message", ({ data }) =>
    socket.messages.push(data === "pong" ? data : JSON.parse(data)),
  );
  webSocket.addEventListener("close", ({ code }) => {
    socket.closeCode = code;
  });
  webSocket.accept();
  socket.events = () => socket.messages.flatMap((message) => message.events ?? []);
  socket.closed = () => until(() => socket.closeCode);
  return socket;
}
