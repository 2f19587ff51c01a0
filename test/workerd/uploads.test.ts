import { describe, expect, it } from "vitest";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, finished, result, started, user } from "../support/events.ts";
import {
  asking,
  download,
  fileOf,
  inline,
  postFile,
  sourcesIn,
  startWithFiles,
  textFile,
  upload,
} from "../support/files.ts";
import { fetchRelay, ownerObject, startRelay, threadObject } from "../support/relay.ts";

const DAY = 86_400_000;
const LONG_LOGIN = { exp: 4e9 };
const stored = async (client, threadId) =>
  (await threadObject(client, threadId)).sql("SELECT id, bytes FROM files");
const threadsOf = async (client) => (await client.json("GET", `${client.agentPath}/threads`)).threads;

/** A body whose second half waits for `release`. It polls, since it is read inside an object. */
function slowly({ mimeType, bytes }) {
  const flags = { ending: undefined };
  const halves = [bytes.slice(0, bytes.length / 2), bytes.slice(bytes.length / 2)];
  async function pull(controller) {
    if (halves.length === 1 && (await until(() => flags.ending)) === "cut")
      return controller.error(new Error("cut"));
    controller.enqueue(halves.shift());
    if (halves.length === 0) controller.close();
  }
  const release = (ending = "whole") => Object.assign(flags, { ending });
  return { mimeType, bytes: new ReadableStream({ pull }), length: bytes.length, release };
}

describe("an upload", () => {
  it("is stored once however often it is sent, and its URL serves it with no token", async () => {
    const { client } = await startWithFiles();
    const photo = fileOf("image/jpeg", 500_000);
    const file = await upload(client, photo, "t", "?name=Urlaub%20%E2%98%80.jpg");
    const id = new Uint8Array(await crypto.subtle.digest("SHA-256", photo.bytes)).toHex();
    expect(file).toMatchObject({ id, mimeType: "image/jpeg", bytes: 500_000 });
    expect(file.part).toEqual({
      type: "image",
      source: { type: "url", value: file.url, mimeType: "image/jpeg" },
      metadata: { filename: "Urlaub ☀.jpg" },
    });
    expect(file.url).toMatch(/^https:\/\/relay\.example\/v1\/files\//);
    expect(await download(file.url)).toBe(photo.bytes.toBase64());
    await Promise.all([upload(client, photo), upload(client, photo)]);
    expect(await stored(client)).toEqual([{ id, bytes: 500_000 }]);
    expect(await client.json("GET", `${client.threadPath()}/files/${id}`)).toMatchObject({
      id,
      bytes: 500_000,
    });
  });

  it("makes no thread that its user sees until a message is sent, and outlasts the Owner's check", async () => {
    const clock = await stopClock();
    const { client } = await startWithFiles({ claims: LONG_LOGIN });
    const { part, url } = await upload(client, fileOf());
    expect(await threadsOf(client)).toEqual([]);
    expect(await refusal(client.request("GET", client.threadPath()))).toMatchObject({ status: 404 });
    expect((await client.replay()).events).toEqual([]);
    clock.set(120_000);
    await clock.ring(await ownerObject(client));
    await client.run({ messages: [asking("u1", part)] });
    expect(await threadsOf(client)).toMatchObject([{ threadId: "t", status: "completed" }]);
    expect(await download(url)).toEqual(expect.any(String));
  });

  it.each([
    ["a page that says it is a picture", textFile("image/png", "<script>1</script>"), "its bytes are not"],
    [
      "a page under a picture's type that has no signature",
      textFile("image/x-new", " <html>"),
      "its bytes are not",
    ],
    ["a picture that says it is a PDF", { ...fileOf(), mimeType: "application/pdf" }, "its bytes are not"],
    [
      "a PDF that says it is text",
      { ...fileOf("application/pdf"), mimeType: "text/plain" },
      "its bytes are not",
    ],
    ["a type that is not listed", textFile("application/json", "{}"), "These are: image/*"],
    ["unknown bytes with no type", textFile("", "abc"), "application/octet-stream"],
    ["nothing", textFile("image/png", ""), "empty"],
    ["a form", textFile("multipart/form-data; boundary=x", "--x"), "not as a form"],
  ])("of %s is refused, and stores nothing", async (_, file, words) => {
    const { client, audit } = await startWithFiles();
    expect(await refusal(postFile(client, file))).toMatchObject({
      status: 400,
      code: "invalid_input",
      message: expect.stringContaining(words),
    });
    await until(async () => (await (await threadObject(client)).tables()).length === 0);
    expect(audit.filter(({ type }) => type === "erasure")).toEqual([]);
  });

  it.each([
    ["image/jpg", "\xff\xd8\xff\xe1", "image/jpeg"],
    ["IMAGE/JPEG; charset=binary", "\xff\xd8\xff\xe1", "image/jpeg"],
    ["image/jpeg", "RIFF1234WEBP", "image/webp"],
    ["", "\0\0\0\x18ftypheic", "image/heic"],
    ["application/octet-stream", "%PDF-1.4", "application/pdf"],
    ["application/pdf", "\xef\xbb\xbf\r\n%PDF-1.4", "application/pdf"],
    ["video/quicktime", "\0\0\0\x14ftypqt  ", "video/quicktime"],
    ["video/webm;codecs=vp8,opus", "\x1aE\xdf\xa3", "video/webm"],
    ["text/csv", "\xff\xfeI\0D\0", "text/csv"],
    ["text/csv", "PKey\tName\n", "text/csv"],
    ["text/csv", "BMI,weight,height\n", "text/csv"],
  ])("declared as %j, as devices send it, is taken", async (declared, head, mimeType) => {
    const { client } = await startWithFiles();
    expect(await upload(client, fileOf(declared, 2000, head))).toMatchObject({ mimeType });
  });

  it("says which setting is missing", async () => {
    for (const [options, setting] of [
      [{ agent: { attachments: { types: ["image/*"] } } }, "attachments.store"],
      [{ edition: 2 }, "attachments.types"],
    ]) {
      const { client } = await startRelay(options);
      expect(await refusal(postFile(client, fileOf()))).toMatchObject({ status: 400, setting });
    }
  });

  it("holds up no run, and gives its room back if it breaks off", async () => {
    const { client } = await startWithFiles({
      attachments: { maxBytes: 1e6 },
      limits: { ownerFileBytes: 1e6 },
    });
    await client.run({ messages: [user("u1")] });
    const thread = await threadObject(client);
    const slow = slowly(fileOf("image/png", 1e6));
    const uploading = refusal(postFile(client, slow));
    await until(async () => (await thread.tables()).some(({ name }) => name === "files"));
    expect((await client.run({ messages: [user("u2")] })).text).toBe("Hello.");
    slow.release("cut");
    expect(await uploading).toMatchObject({ status: 503 });
    await until(async () => (await stored(client)).length === 0);
    expect(await thread.sql("SELECT key FROM file_chunks")).toEqual([]);
    await until(async () => (await postFile(client, fileOf("image/png", 1e6), "other")).ok);
  });

  it.each(["erasure", "a crash"])("that meets %s leaves nothing behind", async (blow) => {
    const { client } = await startWithFiles();
    await client.run({ messages: [user("u1")] });
    const thread = await threadObject(client);
    const slow = slowly(fileOf("image/png", 1e6));
    const uploading = refusal(postFile(client, slow));
    await until(async () => (await thread.tables()).some(({ name }) => name === "files"));
    if (blow === "a crash") await thread.crash();
    else await client.json("DELETE", client.threadPath());
    slow.release();
    expect(await uploading).toMatchObject({ status: 503, code: "unavailable" });
    if (blow === "erasure") return expect(await thread.tables()).toEqual([]);
    await client.thread();
    await until(async () => (await thread.sql("SELECT key FROM file_chunks")).length === 0);
  });

  it.each(["T", "/v1/me"])("that has only just begun does not outlive DELETE %s", async (path) => {
    const { client } = await startWithFiles();
    const thread = await threadObject(client);
    const slow = slowly(fileOf("image/png", 1000));
    const uploading = refusal(postFile(client, slow));
    await until(async () => (await thread.tables()).some(({ name }) => name === "files"));
    await client.json("DELETE", path === "T" ? client.threadPath() : path);
    slow.release();
    expect([(await uploading).status, await thread.tables()]).toEqual([503, []]);
  });

  it("that hangs takes no room from its retry, and a stored file may come again into a full thread", async () => {
    const { client } = await startWithFiles({
      limits: { threadFileBytes: 1e6, ownerFileBytes: 1e6, threadFiles: 1 },
    });
    const photo = fileOf("image/png", 1e6);
    const slow = slowly(photo);
    const hanging = upload(client, slow);
    await until(async () => (await (await threadObject(client)).tables()).some(({ name }) => name === "files"));
    const { id } = await upload(client, { ...photo, length: 1e6 });
    slow.release();
    expect([(await hanging).id, (await upload(client, { ...photo, length: 1e6 })).id]).toEqual([id, id]);
    expect(await stored(client)).toEqual([{ id, bytes: 1e6 }]);
  });
});

describe("a file's URL", () => {
  it("opens that one file only, and a fresh one takes the owner's token", async () => {
    const clock = await stopClock();
    const { client, login } = await startWithFiles({ claims: LONG_LOGIN });
    const [one, other] = [await upload(client, fileOf()), await upload(client, fileOf())];
    const stranger = await login(LONG_LOGIN);
    const theirs = await upload(stranger, fileOf());
    const keyOf = (url) => url.split("/")[5];
    for (const forged of [
      one.url.replace(one.id, other.id),
      one.url.replace(one.id, theirs.id).replace(keyOf(one.url), keyOf(theirs.url)),
      one.url.replace(/expires=\d/, "expires=9"),
      one.url.split("&")[0],
    ])
      expect(await download(forged)).toBe(403);
    const renewal = `${client.threadPath()}/files/${one.id}`;
    expect(await refusal(stranger.request("GET", renewal))).toMatchObject({ status: 404 });
    clock.set(3_600_000);
    expect(await download(one.url)).toBe(403);
    expect(await download((await client.json("GET", renewal)).url)).toEqual(expect.any(String));
  });

  it.each([
    [fileOf(), "image/png", "inline"],
    [fileOf("application/pdf"), "application/pdf", "attachment"],
    [textFile("image/svg+xml", "<svg onload='1'/>"), "image/svg+xml", "attachment"],
    [textFile("text/html", "<script>1</script>"), "text/plain", "attachment"],
    [textFile("text/javascript", "1"), "text/plain", "attachment"],
    [textFile("text/css", "a{}"), "text/plain", "attachment"],
  ])("serves file %# so that no browser runs it", async (file, type, disposition) => {
    const { client } = await startWithFiles();
    const { headers } = await fetchRelay((await upload(client, file)).url, { method: "HEAD" });
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": type,
      "content-disposition": disposition,
      "content-length": String(file.bytes.length),
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
      "cache-control": expect.stringMatching(/^private, max-age=\d+/),
    });
  });

  it("serves ranges, and many downloads at once", async () => {
    const { client } = await startWithFiles();
    const film = fileOf("video/mp4", 400_000);
    const { url } = await upload(client, film);
    for (const [range, start, end] of [
      ["0-1", 0, 2],
      ["196600-393300", 196_600, 393_301],
      ["399990-", 399_990, 400_000],
      ["-7", 399_993, 400_000],
      ["5-999999", 5, 400_000],
    ]) {
      const response = await fetchRelay(url, { headers: { Range: `bytes=${range}` } });
      expect([response.status, response.headers.get("Content-Range")]).toEqual([
        206,
        `bytes ${start}-${end - 1}/400000`,
      ]);
      expect((await response.bytes()).toBase64()).toBe(film.bytes.slice(start, end).toBase64());
    }
    expect((await fetchRelay(url, { headers: { Range: "bytes=400000-" } })).status).toBe(416);
    const all = await Promise.all(Array.from({ length: 50 }, () => download(url)));
    expect(new Set(all)).toEqual(new Set([film.bytes.toBase64()]));
  });

  it("is on the host that its own reader asked", async () => {
    const { agent, client } = await startWithFiles();
    const answer = agent.hold().send(started());
    const stream = await client.start({ messages: [asking("u1", inline(fileOf()))] });
    const elsewhere = await client.json("GET", `https://admin.example${client.threadPath()}`);
    answer.end(call("c", "draw", "{}"), result("c", [inline(fileOf())]), finished());
    const hosts = (seen) => new Set(JSON.stringify(seen).match(/https:\/\/[^/]+/g));
    expect([hosts(elsewhere), hosts((await stream.end()).events)]).toEqual([
      new Set(["https://admin.example"]),
      new Set(["https://relay.example"]),
    ]);
  });

  it("is on attachments.baseUrl, if the relay is served under another address", async () => {
    const { client } = await startWithFiles({ attachments: { baseUrl: "https://app.example/relay/" } });
    const { url, part } = await upload(client, fileOf());
    expect(url).toMatch(/^https:\/\/app\.example\/relay\/v1\/files\//);
    await client.run({ messages: [asking("u1", part)] });
    expect(sourcesIn((await client.thread()).messages)).toMatchObject([
      { value: expect.stringContaining("app.example") },
    ]);
  });
});

describe("a file", () => {
  it.each([
    ["its thread", (client) => client.json("DELETE", client.threadPath())],
    ["its owner", (client) => client.json("DELETE", "/v1/me")],
  ])("is erased with %s, sent or not, while a webhook is still owed or not", async (_, erase) => {
    for (const [isSent, onEvent] of [[true], [false], [true, () => Promise.reject(new Error("down"))]]) {
      const { client } = await startWithFiles({ onEvent });
      const { part, url } = await upload(client, fileOf());
      if (isSent) await client.run({ messages: [asking("u1", part)] });
      await erase(client);
      expect(await download(url)).toBe(404);
      const tables = await (await threadObject(client)).tables();
      expect(tables.filter(({ name }) => name.startsWith("file"))).toEqual([]);
    }
  });

  it("is deleted a day after its upload, or a rewind, unless a message holds it", async () => {
    const clock = await stopClock();
    const { client } = await startWithFiles({ claims: LONG_LOGIN });
    const [kept, rewound] = [await upload(client, fileOf()), await upload(client, fileOf())];
    await upload(client, fileOf());
    await upload(client, fileOf(), "draft");
    await client.run({ messages: [asking("u1", kept.part), asking("u2", rewound.part)] });
    const [thread, draft] = [await threadObject(client), await threadObject(client, "draft")];
    clock.set(DAY);
    await clock.ring(thread, draft);
    expect((await stored(client)).map(({ id }) => id)).toEqual([kept.id, rewound.id]);
    expect(await draft.tables()).toEqual([]);
    expect(await client.json("GET", "/v1/me")).toMatchObject({ usage: { threads: 1 } });

    await client.run({ messages: [user("u2")], forwardedProps: { relay: { rewindTo: "u2" } } });
    clock.set(2 * DAY + 1);
    await clock.ring(thread);
    expect((await stored(client)).map(({ id }) => id)).toEqual([kept.id]);
    expect(await thread.alarm()).toBeGreaterThan(Date.now() + 80 * DAY);
  });

  it("counts as one upload with all the others of its import", async () => {
    const { client, operator } = await startWithFiles({ limits: { uploadsPerMinute: 1 } });
    const messages = [asking("u1", inline(fileOf())), asking("u2", inline(fileOf()))];
    await operator().import({ agent: "default", threadId: "t" }, { messages });
    expect(await stored(client)).toHaveLength(2);
  });

  it("is in an export, and goes back in with an import", async () => {
    const { client, operator } = await startWithFiles();
    const photo = fileOf();
    await client.run({ messages: [asking("u1", inline(photo))] });
    const [exported] = await Array.fromAsync(operator().export({ originals: true }));
    expect(exported.files).toEqual([{ id: expect.any(String), mimeType: "image/png", bytes: 30_000 }]);
    expect(JSON.stringify(exported)).not.toContain("relay-file:");
    const bytes = await new Response(await operator().file(exported, exported.files[0].id)).bytes();
    expect(bytes.toBase64()).toBe(photo.bytes.toBase64());
    expect(await operator().file(exported, "é\n")).toBeNull();

    const copy = { agent: "default", threadId: "copy" };
    await expect(operator().import(copy, { messages: exported.messages })).rejects.toThrow(
      /messages\.0.*no such file/,
    );
    await upload(client, photo, "copy");
    await operator().import(copy, { messages: [...exported.messages, asking("u2", inline(fileOf()))] });
    const urls = sourcesIn((await client.thread("copy")).messages).map(({ value }) => value);
    expect(await Promise.all(urls.map(download))).toEqual([photo.bytes.toBase64(), expect.any(String)]);
  });
});
