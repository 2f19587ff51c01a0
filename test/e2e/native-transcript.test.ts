import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { deploy, httpAgent } from "../support/deployment.ts";
import { call, close, delta, interrupted, open, result, run, say, started } from "../support/events.ts";

const CUT = "(the connection breaks)";
const PLACEHOLDER = /<[a-z][a-z0-9-]*>/g;

/** Each `http` block of the page is one request, in lines that begin with ">", and then its answer. */
function exchangesOf(page) {
  return [...page.matchAll(/^```http\n(.*?)\n```$/gms)].map(([, block]) => {
    const lines = block.split("\n");
    const request = lines.filter((line) => line.startsWith(">")).map((line) => line.slice(2));
    const [status, ...answer] = lines.slice(request.length + 1);
    const [[target, ...headers], body] = splitAtBlank(request);
    const [answerHeaders, answerBody] = splitAtBlank(answer);
    return { target, headers, body: body.join("\n"), status, answerHeaders, answer: answerBody.join("\n") };
  });
}

function splitAtBlank(lines) {
  const blank = [...lines, ""].indexOf("");
  return [lines.slice(0, blank), lines.slice(blank + 1)];
}

/** A placeholder takes its value where it first appears, and must have that value from then on. */
function abbreviate(actual, shown, values) {
  for (const [index, line] of shown.split("\n").entries()) {
    const names = line.match(PLACEHOLDER) ?? [];
    const pattern = line.split(PLACEHOLDER).map(RegExp.escape).join('([^"]+)');
    const found = new RegExp(`^${pattern}$`).exec(actual.split("\n")[index]) ?? [];
    for (const [at, value] of found.slice(1).entries()) values[names[at]] ??= value;
  }
  return shown.replaceAll(PLACEHOLDER, (name) => values[name] ?? name);
}

async function readLines(response, count) {
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.split("\n").length > count) break;
  }
  return text;
}

it("the transcript in docs/native.md is what the relay says, byte for byte", async () => {
  const cut = Promise.withResolvers();
  const agent = await httpAgent(async ({ messages, resume }, send, response) => {
    if (resume) send(run(result("c1", "paid", "m3"), say("m4", "Sent.")));
    else if (messages.length > 1) return send(started());
    else {
      send(started(), open("m2"), delta("m2", "I will "));
      await cut.promise;
      const [start, ...rest] = call("c1", "pay", '{"eur":40}');
      send(delta("m2", "pay."), close("m2"), { ...start, parentMessageId: "m2" }, rest);
      send(interrupted({ id: "i1", reason: "tool_call", toolCallId: "c1" }));
    }
    response.end();
  });
  const relay = await deploy(() => ({
    EDITION: "2",
    AGENT_URL: agent.url,
    AGENT_OPTIONS: { approvals: [{ tool: "pay" }], attachments: { types: ["text/csv"] } },
  }));
  const client = await relay.login();
  const values = {};
  const filled = (text) => text.replaceAll(PLACEHOLDER, (name) => values[name]);
  const exchanges = exchangesOf(readFileSync("docs/native.md", "utf8"));
  expect(exchanges).toHaveLength(10);

  for (const { target, headers, body, status, answerHeaders, answer } of exchanges) {
    const [method, path] = filled(target).split(" ");
    const response = await client.request(method, path, {
      headers: Object.fromEntries(headers.map((line) => filled(line).split(": "))),
      body: filled(body) || undefined,
    });
    const shown = answer.replace(CUT, "").trimEnd();
    const isCut = answer.endsWith(CUT);
    const actual = await (isCut ? readLines(response, shown.split("\n").length) : response.text());
    if (isCut) cut.resolve();
    expect.soft(actual.trimEnd(), target).toBe(abbreviate(actual, shown, values));
    expect(`${response.status} ${response.statusText}`, target).toBe(status);
    for (const [name, value] of answerHeaders.map((line) => line.split(": ")))
      expect.soft(response.headers.get(name), name).toContain(value);
  }
  expect(agent.inputs.filter(({ resume }) => resume)).toHaveLength(1);
});
