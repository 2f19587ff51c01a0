import { Validator } from "@cfworker/json-schema";
import { expect, it } from "vitest";
import published from "../../docs/openapi.json";
import { version } from "../../package.json";
import { PUBLIC_ROUTES, ROUTES } from "../../src/edge/routes.ts";
import { openApiDocument } from "../../src/openapi/document.ts";
import { Client } from "../support/client.ts";
import { call, interrupted, say, started, user } from "../support/events.ts";
import { fetchRelay, startRelay } from "../support/relay.ts";

const operations = Object.entries(published.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);

const SAMPLES = {
  RunAgentInput: { threadId: "new", runId: "r", messages: [user("u")] },
  ThreadChange: { name: "Name" },
  CopilotConnect: { threadId: "t" },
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

it.each(operations)(
  "$method $path answers as described",
  async ({ path, method, requestBody, responses, security }) => {
    const { agent, client } = await startRelay();
    agent.reply(
      started(),
      say("m", "Hi."),
      call("c", "pay", "{}"),
      interrupted({ id: "i", reason: "r", toolCallId: "c" }),
    );
    await client.run({ runId: "r", messages: [user("u")] });

    const takes = requestBody?.content["application/json"];
    const body = takes && SAMPLES[takes.schema.$ref.split("/").at(-1)];
    if (takes) expectToMatch(body, takes);
    const url = `${path.replace("{agent}", "default").replace("{thread}", "t").replace("{run}", "r")}?agentId=default`;
    const ask = (asker, headers) => asker.request(method.toUpperCase(), url, { body, headers });

    const anonymous = await ask(new Client(fetchRelay));
    expect(anonymous.status).toBe(security?.length === 0 ? 200 : 401);
    if (!anonymous.ok) expectToMatch(await anonymous.json(), responses.default.content["application/json"]);

    const answers = [
      await ask(client),
      ...(method === "post" && responses[202] ? [await ask(client, { Prefer: "respond-async" })] : []),
    ];
    for (const answer of answers) {
      const type = answer.headers.get("Content-Type");
      const described = responses[answer.status].content[type];
      expectToMatch(type === "application/json" ? await answer.json() : await answer.text(), described);
    }
  },
);
