import { Validator } from "@cfworker/json-schema";
import { expect, it } from "vitest";
import published from "../../docs/openapi.json";
import { version } from "../../package.json";
import { PUBLIC_ROUTES, ROUTES } from "../../src/edge/routes.ts";
import { openApiDocument } from "../../src/openapi/document.ts";
import { ask, company, firstRequest, LARGE, OPERATOR, YES } from "../support/approvers.ts";
import { Client } from "../support/client.ts";
import { call, interrupted, say, user } from "../support/events.ts";
import { actingFor } from "../support/operators.ts";
import { fetchRelay } from "../support/relay.ts";

const operations = Object.entries(published.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);

const SAMPLES = {
  RunAgentInput: { threadId: "new", runId: "r", messages: [user("u")] },
  ThreadChange: { name: "Name" },
  ThreadImport: { messages: [user("u")], state: {}, name: "Name" },
  InterruptAnswer: YES,
  CopilotConnect: { threadId: "t" },
  CopilotEnvelope: { method: "agent/connect", params: { agentId: "default" }, body: { threadId: "t" } },
  CopilotStop: {},
  CopilotAgent: { agentId: "default" },
  CopilotThreadChange: { agentId: "default", archived: true },
};

function expectToMatch(value, { schema }) {
  const whole = JSON.stringify({ ...schema, $defs: published.components.schemas }).replaceAll(
    "#/components/schemas/",
    "#/$defs/",
  );
  expect(new Validator(JSON.parse(whole), "2020-12").validate(value).errors).toEqual([]);
}

it("is current: npm run openapi writes it", () => {
  expect(published).toEqual(JSON.parse(JSON.stringify(openApiDocument(version))));
});

it("describes every route and no other", () => {
  const routes = [...ROUTES, ...PUBLIC_ROUTES].map(
    ({ method, path }) => `${method} ${path.replace(/:(\w+)/g, "{$1}")}`,
  );
  expect(operations.map(({ method, path }) => `${method} ${path}`).sort()).toEqual(routes.sort());
});

it("names Relay-On-Behalf-Of on just the routes that take it", () => {
  const takers = ROUTES.filter(
    ({ operatorScope, onlyOperators }) => operatorScope && onlyOperators !== "tenant",
  );
  const naming = operations.filter(({ parameters }) =>
    parameters.some(({ name }) => name === "Relay-On-Behalf-Of"),
  );
  expect(naming.map(({ method, path }) => `${method} ${path.replace(/\{(\w+)\}/g, ":$1")}`).sort()).toEqual(
    takers.map(({ method, path }) => `${method} ${path}`).sort(),
  );
});

it.each(operations)(
  "$method $path answers as described",
  async ({ path, method, requestBody, responses, security }) => {
    const { client, manager, colleague } = await company({
      approvers: { count: 2 },
      agent: { attachments: { store: true, types: ["text/plain"] } },
      events: [
        say("m", "Hi."),
        call("c", "pay", LARGE),
        interrupted({ id: "i", reason: "r", toolCallId: "c" }),
      ].flat(),
      input: { runId: "r" },
    });
    // A thread whose request waits for approvers has every optional part of every body.
    const { id, argumentsSha256 } = await ask(client);
    await firstRequest(manager);
    const forOthers = {
      approvals: manager,
      tenant: await colleague({ ...OPERATOR, scope: "relay:read relay:erase relay:audit" }),
    };
    const asker = forOthers[path.split("/")[2]] ?? client;
    const isImport = method === "put";
    const caller = isImport
      ? actingFor(await colleague({ ...OPERATOR, scope: "relay:import" }), client)
      : asker;

    const takes = requestBody?.content["application/json"];
    const samples = { ...SAMPLES, Ballot: { decision: "approve", argumentsSha256, comment: "Fine." } };
    const file = await client.json("POST", `${client.threadPath()}/files`, "Text.");
    const body = takes ? samples[takes.schema.$ref.split("/").at(-1)] : requestBody && "Text.";
    if (takes) expectToMatch(body, takes);
    const query = path.startsWith("/copilotkit") ? "?agentId=default" : "";
    const ids = {
      agent: "default",
      thread: isImport ? "new" : "t",
      run: "r",
      interrupt: "i",
      approval: id,
      file: file.id,
    };
    const url = path.startsWith("/v1/files")
      ? file.url
      : `${path.replace(/\{(\w+)\}/g, (_, name) => ids[name])}${query}`;
    const send = (sender, headers) => sender.request(method.toUpperCase(), url, { body, headers });

    const anonymous = await send(new Client(fetchRelay));
    expect(anonymous.status).toBe(security?.length === 0 ? 200 : 401);
    if (!anonymous.ok) expectToMatch(await anonymous.json(), responses.default.content["application/json"]);

    const answers = [
      await send(caller),
      ...(method === "post" && responses[202] ? [await send(caller, { Prefer: "respond-async" })] : []),
    ];
    for (const answer of answers) {
      const type = answer.headers.get("Content-Type");
      const described = responses[answer.status].content[type];
      if (!described)
        return expect([responses[200].content, await answer.text()]).toEqual([{ "*/*": {} }, "Text."]);
      expectToMatch(type === "application/json" ? await answer.json() : await answer.text(), described);
    }
  },
);
