import { type Event, EventType, type Message } from "@ag-ui/core";
import { member, parseJson } from "../../base/json.ts";
import { allowsCatalog } from "../../config/a2ui.ts";
import type { Agent } from "../../config/agent.ts";
import { Filters } from "../../guard/filters.ts";
import { OPERATIONS_KEY } from "../../protocol/a2ui/carriers.ts";
import { mayDraw } from "../../protocol/a2ui/judged.ts";
import { callsOf } from "../../protocol/tool-results.ts";
import { rewriteFrames } from "../rewrite-frames.ts";
import { askThread, requireAgent, type Session, type ThreadRef } from "../services/session.ts";
import { readThread } from "../services/threads.ts";
import { type Change, type SurfaceSettings, Surfaces } from "./surfaces.ts";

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
  const drawing = new Drawing(settingsFor(agent, request), {
    messages: async () => (await (await readThread(session, ref, { optional: true })).json())?.messages ?? [],
    judged: async () => (await askThread(session, ref, { action: "judged" })).json(),
  });
  return rewriteFrames(response, (data) => (MAY_MATTER.test(data) ? drawing.rewrite(data) : [data]));
}

interface ThreadSource {
  messages(): Promise<Message[]>;
  /** The digests of the results that the guard has judged. */
  judged(): Promise<string[]>;
}

/** One stream's surfaces. If it meets one before any snapshot, it reads the thread once to learn of earlier ones. */
class Drawing {
  readonly #settings: SurfaceSettings;
  readonly #thread: ThreadSource;
  readonly #toolsByCall = new Map<string, string>();
  #surfaces: Surfaces | undefined;

  constructor(settings: SurfaceSettings, thread: ThreadSource) {
    this.#settings = settings;
    this.#thread = thread;
  }

  async rewrite(data: string): Promise<string[]> {
    const event: Event = JSON.parse(data);
    if (event.type === EventType.MESSAGES_SNAPSHOT) {
      this.#surfaces = new Surfaces(this.#settings);
      const messages = this.#surfaces.fold(event.messages, await this.#judgedAmong(event.messages));
      return [JSON.stringify({ ...event, messages })];
    }
    if (event.type === EventType.ACTIVITY_SNAPSHOT) {
      // Before the first read there is nothing to tell: that read will find this activity.
      const surfaces = this.#surfaces ?? new Surfaces(this.#settings);
      return [JSON.stringify({ ...event, content: surfaces.activity(event.messageId, event.content) })];
    }
    const changes = await this.#changesAfter(event);
    return [data, ...changes.map((change) => JSON.stringify(eventOf(change)))];
  }

  /** Only the thread knows which of its results an app wrote. */
  async #judgedAmong(messages: readonly Message[]): Promise<Set<string>> {
    return new Set(messages.some(mayDraw) ? await this.#thread.judged() : []);
  }

  async #changesAfter(event: Event): Promise<Change[]> {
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
      // An app's results never come as events, but in RUN_STARTED and in snapshots.
      case EventType.TOOL_CALL_RESULT:
        return (await this.#before(({ id }) => id === event.messageId)).result(event);
      default:
        return [];
    }
  }

  /** The surfaces as they were before this message. The thread may be ahead of the stream. */
  async #before(isCarrier: (message: Message) => boolean): Promise<Surfaces> {
    if (this.#surfaces) return this.#surfaces;
    const messages = await this.#thread.messages();
    const end = messages.findLastIndex(isCarrier);
    // A stream that goes on from a cursor may have missed a call's start.
    for (const call of messages.flatMap(callsOf)) this.#toolsByCall.set(call.id, call.function.name);
    this.#surfaces = new Surfaces(this.#settings);
    this.#surfaces.fold(messages, await this.#judgedAmong(messages), end === -1 ? undefined : end);
    return this.#surfaces;
  }
}

/** An update is sent as an append, or a surface that changes often would be sent whole each time. */
function eventOf({ activity: { id: messageId, activityType, content }, appended }: Change): Event {
  if (!appended) return { type: EventType.ACTIVITY_SNAPSHOT, messageId, activityType, content, replace: true };
  const patch = appended.map((value) => ({ op: "add" as const, path: `/${OPERATIONS_KEY}/-`, value }));
  return { type: EventType.ACTIVITY_DELTA, messageId, activityType, patch };
}

function settingsFor(agent: Agent, request: unknown): SurfaceSettings {
  const context: unknown[] = [member(request, "context")].flat();
  const entry = context.find((one) => String(member(one, "description")).startsWith(CATALOG_CONTEXT));
  const catalogId = member(parseJson(String(member(entry, "value"))), "catalogId");
  const { a2ui } = agent.guard;
  return {
    renderTools: a2ui.renderTools,
    // It raises no alert, or one old call would raise another at each reload.
    newGuard: () => new Filters({ agent, secrets: [], shown: () => [], onSurfaceRefusal() {} }).surfaces,
    catalogId: typeof catalogId === "string" && allowsCatalog(a2ui, catalogId) ? catalogId : undefined,
  };
}
