import { type ActivityMessage, type Event, EventType, type Message } from "@ag-ui/core";
import { member, parseJson } from "../../base/json.ts";
import { allowsCatalog } from "../../config/a2ui.ts";
import { type Agent, declaredTools } from "../../config/agent.ts";
import { callsOf } from "../../protocol/tool-results.ts";
import { requireAgent, type Session, type ThreadRef } from "../services/session.ts";
import { readThread } from "../services/threads.ts";
import { rewriteFrames } from "./frames.ts";
import { type SurfaceSettings, Surfaces } from "./surfaces.ts";

/** Frames without any of these, which are nearly all, are passed on unparsed. */
const MAY_MATTER = /a2ui|surfaceId|"RUN_STARTED"|"TOOL_CALL_START"/;
/** How the description of the context entry begins in which CopilotKit names the app's catalog. */
const CATALOG_CONTEXT = "A2UI Component Schema";

export function drawsSurfaces(agent: Agent): boolean {
  return agent.copilotkit.a2ui && !agent.plainText;
}

/** Adds to a stream the activities from which CopilotKit draws A2UI. `request` is the body that it posted. */
export function withSurfaces(session: Session, ref: ThreadRef, request: unknown, response: Response): Response {
  const agent = requireAgent(session, ref.agent);
  if (!drawsSurfaces(agent)) return response;
  const read = async (): Promise<Message[]> =>
    (await (await readThread(session, ref, { optional: true })).json())?.messages ?? [];
  const drawing = new Drawing(settingsFor(agent, request), read);
  return rewriteFrames(response, (data) => (MAY_MATTER.test(data) ? drawing.rewrite(data) : [data]));
}

/** One stream's surfaces. If it meets one before any snapshot, it reads the thread once to learn of earlier ones. */
class Drawing {
  readonly #settings: SurfaceSettings;
  readonly #read: () => Promise<Message[]>;
  readonly #toolsByCall = new Map<string, string>();
  #surfaces: Surfaces | undefined;

  constructor(settings: SurfaceSettings, read: () => Promise<Message[]>) {
    this.#settings = settings;
    this.#read = read;
  }

  async rewrite(data: string): Promise<string[]> {
    const event: Event = JSON.parse(data);
    if (event.type === EventType.MESSAGES_SNAPSHOT) {
      this.#surfaces = new Surfaces(this.#settings);
      return [JSON.stringify({ ...event, messages: this.#surfaces.fold(event.messages) })];
    }
    if (event.type === EventType.ACTIVITY_SNAPSHOT) {
      // Before the first read there is nothing to tell: that read will find this activity.
      const surfaces = this.#surfaces ?? new Surfaces(this.#settings);
      return [JSON.stringify({ ...event, content: surfaces.activity(event.messageId, event.content) })];
    }
    const made = await this.#activitiesAfter(event);
    return [
      data,
      ...made.map(({ id: messageId, activityType, content }) =>
        JSON.stringify({ type: EventType.ACTIVITY_SNAPSHOT, messageId, activityType, content, replace: true }),
      ),
    ];
  }

  async #activitiesAfter(event: Event): Promise<ActivityMessage[]> {
    switch (event.type) {
      case EventType.RUN_STARTED:
        if (event.input?.messages.some(({ role }) => role === "user")) this.#surfaces?.nextTurn();
        return [];
      case EventType.TOOL_CALL_START:
        this.#toolsByCall.set(event.toolCallId, event.toolCallName);
        return [];
      // The guard holds a render call's arguments, and lets them go in one event.
      case EventType.TOOL_CALL_ARGS: {
        const { toolCallId, delta } = event;
        const surfaces = await this.#before((message) => callsOf(message).some(({ id }) => id === toolCallId));
        const isRenderCall = this.#settings.renderTools.includes(this.#toolsByCall.get(toolCallId) ?? "");
        return isRenderCall ? surfaces.renderCall(toolCallId, delta) : [];
      }
      case EventType.TOOL_CALL_RESULT:
        return (await this.#before(({ id }) => id === event.messageId)).result(event);
      default:
        return [];
    }
  }

  /** The surfaces as they were before this message. The thread may be ahead of the stream. */
  async #before(isCarrier: (message: Message) => boolean): Promise<Surfaces> {
    if (this.#surfaces) return this.#surfaces;
    const messages = await this.#read();
    const end = messages.findLastIndex(isCarrier);
    // A stream that goes on from a cursor may have missed a call's start.
    for (const call of messages.flatMap(callsOf)) this.#toolsByCall.set(call.id, call.function.name);
    this.#surfaces = new Surfaces(this.#settings);
    this.#surfaces.fold(messages, end === -1 ? undefined : end);
    return this.#surfaces;
  }
}

function settingsFor(agent: Agent, request: unknown): SurfaceSettings {
  const listed = (key: string): unknown[] => [member(request, key)].flat();
  const tools = [...declaredTools(agent), ...(agent.tools === "client" ? listed("tools") : [])];
  const entry = listed("context").find((one) => String(member(one, "description")).startsWith(CATALOG_CONTEXT));
  const catalogId = member(parseJson(String(member(entry, "value"))), "catalogId");
  const { a2ui } = agent.guard;
  return {
    renderTools: a2ui.renderTools,
    frontendTools: new Set(tools.map((tool) => String(member(tool, "name")))),
    catalogId: typeof catalogId === "string" && allowsCatalog(a2ui, catalogId) ? catalogId : undefined,
  };
}
