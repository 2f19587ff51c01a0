import { z } from "zod";
import { RUN_STATUS_HEADER } from "../wire/run-status.ts";
import { BODIES, type BodyName } from "./bodies.ts";
import { OPERATIONS, type Operation, PARAMETERS } from "./operations.ts";

/** The routes that an operator can use for a user. */
const ON_BEHALF = /^\w+ \/v1\/(?:me|agents)(?!.*tickets)/;
const SCHEMAS = "#/components/schemas/";

/** The OpenAPI description of every route. docs/openapi.json is its output. */
export function openApiDocument(version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [route, operation] of Object.entries(OPERATIONS)) {
    const [method = "", pattern = ""] = route.split(" ");
    const path = pattern.replace(/:(\w+)/g, "{$1}");
    paths[path] = {
      ...paths[path],
      [method]: { operationId: operationId(route), ...describe(withOperators(operation, route), pattern) },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "agui-relay", version, license: { name: "MIT", identifier: "MIT" } },
    servers: [{ url: "/" }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: {
        token: { type: "http", scheme: "bearer", bearerFormat: "JWT" },
        ticket: { type: "apiKey", in: "query", name: "ticket" },
      },
      schemas: jsonSchemas(),
    },
  };
}

function withOperators(operation: Operation, route: string): Operation {
  return ON_BEHALF.test(route)
    ? { ...operation, parameters: [...(operation.parameters ?? []), "Relay-On-Behalf-Of"] }
    : operation;
}

/** `get /v1/agents/:agent` gives `getAgentsAgent`. */
function operationId(route: string): string {
  return route.replace("/v1", "").replace(/\W+(\w)/g, (_, letter: string) => letter.toUpperCase());
}

function describe({ summary, parameters = [], takes, answers, access }: Operation, pattern: string): object {
  const inPath = Array.from(pattern.matchAll(/:(\w+)/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const others = parameters.map((name) => {
    const parameter = PARAMETERS[name];
    const { in: place, type, about } = parameter;
    const schema = "values" in parameter ? { type, enum: parameter.values } : { type };
    return { name, in: place, description: about, required: name === "agentId", schema };
  });
  const responses = Object.entries(answers).map(([status, answer]) => [status, response(answer)]);
  return {
    summary,
    ...(access ? { security: access === "public" ? [] : [{ token: [] }, { ticket: [] }] } : {}),
    parameters: [...inPath, ...others],
    // CopilotKit's stop may have no body.
    ...(takes ? { requestBody: { required: takes !== "CopilotStop", content: contentOf(takes) } } : {}),
    responses: {
      ...Object.fromEntries(responses),
      default: { description: "A refusal.", content: json("Error") },
    },
  };
}

function response(answer: Operation["answers"][number]): object {
  if (answer === "socket") return { description: "A WebSocket whose messages are {cursor, events}." };
  if (answer !== "events") return { description: answer, content: contentOf(answer) };
  return {
    description: "AG-UI events, each with a cursor as its id.",
    headers: {
      [RUN_STATUS_HEADER]: {
        description: "Present if the stream's run waits for its turn.",
        schema: { const: "queued" },
      },
    },
    content: { "text/event-stream": { schema: { type: "string" } } },
  };
}

function contentOf(body: BodyName | "file"): object {
  return body === "file" ? { "*/*": {} } : json(body);
}

function json(name: BodyName): object {
  return { "application/json": { schema: { $ref: SCHEMAS + name } } };
}

function jsonSchemas(): object {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(BODIES)) registry.add(schema, { id });
  const { schemas } = z.toJSONSchema(registry, {
    io: "input",
    unrepresentable: "any",
    uri: (id) => SCHEMAS + id,
  });
  return Object.fromEntries(
    Object.entries(schemas).map(([id, { $schema: _schema, $id: _id, ...schema }]) => [id, schema]),
  );
}
