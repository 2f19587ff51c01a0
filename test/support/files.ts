import { fetchRelay, startRelay, threadObject } from "./relay.ts";

const HEADS = {
  "image/png": "\x89PNG\r\n\x1a\n",
  "image/jpeg": "\xff\xd8\xff\xe0",
  "application/pdf": "%PDF-1.7\n",
  "video/mp4": "\0\0\0\x18ftypmp42",
};

export const TYPES = ["image/*", "video/*", "application/pdf", "text/*"];

/** Random bytes behind the signature of their type. */
export function fileOf(mimeType = "image/png", size = 30_000, head = HEADS[mimeType]) {
  const bytes = new Uint8Array(size);
  for (let at = 0; at < size; at += 65_536) crypto.getRandomValues(bytes.subarray(at, at + 65_536));
  bytes.set(Uint8Array.from(head, (char) => char.charCodeAt(0)));
  return { mimeType, bytes };
}

export const textFile = (mimeType, text) => ({ mimeType, bytes: new TextEncoder().encode(text) });

/** The file as a stock client sends it. */
export function inline({ mimeType, bytes }, filename) {
  const type = /^(image|video)\//.exec(mimeType)?.[1] ?? "document";
  const source = { type: "data", value: bytes.toBase64(), mimeType };
  return { type, source, ...(filename && { metadata: { filename } }) };
}

export const asking = (id, ...parts) => ({
  id,
  role: "user",
  content: [{ type: "text", text: `text of ${id}` }, ...parts],
});

export function postFile(client, { mimeType, bytes, length }, threadId = "t", query = "") {
  const headers = {
    ...(mimeType && { "Content-Type": mimeType }),
    ...(length && { "Content-Length": length }),
  };
  return client.request("POST", `${client.threadPath(threadId)}/files${query}`, { body: bytes, headers });
}

export async function upload(...request) {
  const response = await postFile(...request);
  if (response.status !== 201) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return response.json();
}

/** As base64, which a failing test can print and which compares quickly. */
export async function download(url) {
  const response = await fetchRelay(url);
  return response.ok ? (await response.bytes()).toBase64() : response.status;
}

/** The sources of some messages' files. */
export const sourcesIn = (messages) =>
  messages.flatMap(({ content }) =>
    Array.isArray(content) ? content.flatMap(({ source }) => source ?? []) : [],
  );

export function startWithFiles({ attachments, agent, ...config } = {}) {
  return startRelay({
    ...config,
    agent: { attachments: { store: true, types: TYPES, ...attachments }, ...agent },
  });
}

export const base64 = ({ bytes }) => bytes.toBase64();
export const fileCount = async (client) =>
  (await (await threadObject(client)).sql("SELECT id FROM files")).length;
/** How much the log and the documents hold. */
export const textBytes = async (client) => (await (await threadObject(client)).dump()).length;
