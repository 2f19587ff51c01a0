import { randomUUID } from "node:crypto";
import { contentToText, type RunAgentInput } from "@ag-ui/core";
import { sceneFor } from "../../demo/scenes.ts";
import { call, result, type Scene, say } from "../../demo/script.ts";

const CATALOG = "https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json";

/** The console's scripted bank, with scenes for what this app adds. There is no model, only cue words. */
export function copilotScene(input: RunAgentInput): Scene {
  const last = input.messages.at(-1);
  if (input.resume?.length)
    return sceneFor({ ...input, messages: input.messages.filter(({ role }) => role !== "user") });
  if (last?.role === "tool") return reply(`Noted. ${contentToText(last.content)}`);
  const content = last?.role === "user" ? last.content : "";
  const text = contentToText(content);
  const image = typeof content === "string" ? undefined : content.find(({ type }) => type === "image");
  if (image) return reply("I have your picture.");
  if (/\b(dark|light)\b/i.test(text)) return setTheme(/dark/i.test(text) ? "dark" : "light");
  if (/\b(hello|hi)\b/i.test(text)) return reply(`Hello, ${input.state?.nickname || "whoever you are"}.`);
  return /goal/i.test(text) ? offerGoal() : sceneFor(input);
}

async function* reply(text: string): Scene {
  yield* say(text);
  return undefined;
}

async function* setTheme(theme: string): Scene {
  yield* call(randomUUID(), "set_theme", { theme });
  return undefined;
}

/** A2UI as a model's tool returns it: in a result, with no activity. */
async function* offerGoal(): Scene {
  const [toolCallId, surfaceId] = [randomUUID(), randomUUID()];
  const action = { event: { name: "save_goal", context: { goal: { path: "/goal" } } } };
  const components = [
    { id: "root", component: "Card", child: "body" },
    { id: "body", component: "Column", children: ["title", "goal", "save"] },
    { id: "title", component: "Text", variant: "h3", text: "Put aside EUR 200 a month" },
    { id: "goal", component: "TextField", label: "What is it for?", value: { path: "/goal" } },
    { id: "save", component: "Button", child: "caption", action },
    { id: "caption", component: "Text", text: "Save goal" },
  ];
  yield* call(toolCallId, "offer_goal", {});
  yield result(toolCallId, {
    a2ui_operations: [
      { version: "v0.9", createSurface: { surfaceId, catalogId: CATALOG } },
      { version: "v0.9", updateComponents: { surfaceId, components } },
      { version: "v0.9", updateDataModel: { surfaceId, path: "/", value: { goal: "A bicycle" } } },
    ],
  });
  yield* say("Fill this in, and press its button.");
  return undefined;
}
