import { z } from "zod";
import type { JsonObject } from "../base/json.ts";
import type { McpAppsSettings } from "../config/a2ui.ts";
import { jsonObject } from "../config/fields.ts";
import { MAX_ID_CHARS } from "../config/limits.ts";

const serverName = z.string().max(MAX_ID_CHARS).optional();
const server = z.object({ serverHash: serverName, serverId: serverName });

/** Parsing keeps only the fields named here. */
const requestSchema = z.discriminatedUnion("method", [
  server.extend({
    method: z.literal("tools/call"),
    params: z.object({ name: z.string(), arguments: jsonObject.optional() }),
  }),
  server.extend({ method: z.literal("resources/read"), params: z.object({ uri: z.string() }) }),
  server.extend({
    method: z.literal("notifications/message"),
    params: z.object({
      level: z.enum(["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]),
      logger: z.string().optional(),
      data: z.unknown().optional(),
    }),
  }),
  server.extend({ method: z.literal("ping") }),
]);

/** Rebuilds `forwardedProps.__proxiedMCPRequest`, which reaches an MCP server without the agent's say. */
export function admitProxiedRequest(
  sent: unknown,
  { tools, resources, requestChars }: McpAppsSettings,
): { request: JsonObject } | { refused: string } {
  if (tools.length === 0 && resources.length === 0) return { refused: "no MCP tool or resource is allowed" };
  const request = requestSchema.safeParse(sent).data;
  if (!request || !(request.serverHash || request.serverId))
    return { refused: "it is not a known MCP request" };
  if (JSON.stringify(request).length > requestChars)
    return { refused: `it is too large for guard.mcpApps.requestChars (${requestChars})` };
  if (request.method === "tools/call" && !tools.includes(request.params.name)) {
    return { refused: "the tool is not allowed" };
  }
  if (request.method === "resources/read" && !resources.includes(request.params.uri)) {
    return { refused: "the resource is not allowed" };
  }
  return { request };
}
