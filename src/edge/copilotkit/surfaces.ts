import type { ActivityMessage, Message, ToolMessage } from "@ag-ui/core";
import { isObject, type JsonObject, member, parseJson } from "../../base/json.ts";
import { isBasicCatalog } from "../../config/a2ui.ts";
import type { SurfaceGuard } from "../../guard/a2ui/surface-guard.ts";
import {
  FAILURE_CODE,
  NOTICES,
  OPERATIONS_KEY,
  openResult,
  parseBounded,
} from "../../protocol/a2ui/carriers.ts";
import { mayDraw, resultDigest, textsOf } from "../../protocol/a2ui/judged.ts";
import { readOperation } from "../../protocol/a2ui/operations.ts";
import { orRefusal, SurfaceRefusal } from "../../protocol/a2ui/refusal.ts";
import { callsOf } from "../../protocol/tool-results.ts";

const ACTIVITY_TYPE = "a2ui-surface";
/** The only one of the basic catalog's ids that CopilotKit's renderer knows. */
const BASIC_CATALOG = "https://a2ui.org/specification/v0_9/basic_catalog.json";

export interface SurfaceSettings {
  renderTools: readonly string[];
  /** Makes a guard that knows of no surface yet. */
  newGuard(): SurfaceGuard;
  /** The catalog that the app has registered. */
  catalogId: string | undefined;
}

export interface Change {
  activity: ActivityMessage;
  /** The operations that it has gained, if it is otherwise as before. */
  appended: unknown[] | undefined;
}

interface Surface {
  activityId: string;
  operations: unknown[];
  turn: number;
  /** For a render call's surface: the guard that has passed all of `operations`. */
  guard: SurfaceGuard | undefined;
}

/**
 * CopilotKit draws A2UI only from `a2ui-surface` activities, which its own runtime makes of tool results and render
 * calls. This makes them under the same ids, out of messages that the guard has already judged.
 */
export class Surfaces {
  readonly #settings: SurfaceSettings;
  readonly #surfaces = new Map<string, Surface>();
  /** What the agent has sent activities for itself. */
  readonly #own = { surfaces: new Set<string>(), activities: new Set<string>() };
  /** The activities that hold a notice, and so no operations to add to. */
  readonly #notices = new Set<string>();
  #turn = 0;

  constructor(settings: SurfaceSettings) {
    this.#settings = settings;
  }

  /**
   * Takes in the messages before `end`, and returns them with each surface after the message that created it.
   * A result is drawn only if its digest is in `judged`.
   */
  fold(messages: readonly Message[], judged: ReadonlySet<string>, end = messages.length): Message[] {
    const withCatalogs = messages.map((message) =>
      message.role === "activity"
        ? { ...message, content: this.activity(message.id, message.content) }
        : message,
    );
    // A map keeps the place of a key that is set again.
    const folded = new Map<Message | string, Message>();
    for (const message of withCatalogs.slice(0, end)) {
      if (message.role === "user") this.nextTurn();
      const made = callsOf(message).flatMap(({ id, function: { name, arguments: args } }) =>
        this.#settings.renderTools.includes(name) ? this.renderCall(id, args) : [],
      );
      if (mayDraw(message) && judged.has(resultDigest(message))) made.push(...this.result(message));
      folded.set(message, message);
      for (const { activity } of made) folded.set(activity.id, activity);
    }
    return [...folded.values()];
  }

  nextTurn(): void {
    this.#turn++;
  }

  /** Takes in an activity of the agent's own, and returns its content as CopilotKit can draw it. */
  activity(id: string, content: JsonObject): JsonObject {
    this.#own.activities.add(id);
    const operations = content[OPERATIONS_KEY];
    if (!Array.isArray(operations)) return content;
    for (const { surfaceId } of bySurface(operations)) this.#own.surfaces.add(surfaceId);
    return { ...content, [OPERATIONS_KEY]: operations.map(withKnownCatalog) };
  }

  /** The activities that a result makes or changes. */
  result({ toolCallId, content }: Pick<ToolMessage, "toolCallId" | "content">): Change[] {
    const texts = textsOf({ content });
    const operations = texts.flatMap((text) => {
      const opened = orRefusal(() => openResult(text));
      return opened instanceof SurfaceRefusal ? [] : (opened?.holder[OPERATIONS_KEY] ?? []);
    });
    if (operations.length > 0) return this.#apply(toolCallId, operations);
    const failure = parseJson(texts.find((text) => text.includes(FAILURE_CODE)) ?? "");
    if (member(failure, "code") !== FAILURE_CODE) return [];
    const id = `${ACTIVITY_TYPE}-${toolCallId}`;
    this.#notices.add(id);
    return this.#changeOf(id, { status: "failed", error: member(failure, "error") });
  }

  /**
   * The activity that a render call makes, given its whole arguments. Nothing records whether its tool was in
   * `renderTools` when the call was made, so the surface is judged again here, and so is each update to it.
   */
  renderCall(callId: string, text: string): Change[] {
    if (!isObject(orRefusal(() => parseBounded(text)))) return [];
    const guard = this.#settings.newGuard();
    const args = parseJson(guard.renderArguments(callId, text));
    if (!isObject(args)) return [];
    const { surfaceId, components, data, catalogId: named = "basic" } = args;
    const catalogId = this.#settings.catalogId ?? (named === "basic" ? BASIC_CATALOG : named);
    return this.#apply(
      callId,
      [
        { version: "v0.9", createSurface: { surfaceId, catalogId } },
        { version: "v0.9", updateComponents: { surfaceId, components } },
        ...(data ? [{ version: "v0.9", updateDataModel: { surfaceId, path: "/", value: data } }] : []),
      ],
      guard,
    );
  }

  /**
   * Each activity is drawn on its own, so an update joins the one that created its surface. A surface that is created
   * again is drawn anew in a later turn, and replaced within one: a tool often returns what its render call drew.
   */
  #apply(callId: string, sent: unknown[], guard?: SurfaceGuard): Change[] {
    const groups = bySurface(sent.map(withKnownCatalog));
    return groups.flatMap(({ surfaceId, operations, creates }) => {
      const before = this.#surfaces.get(surfaceId);
      const newId = `${ACTIVITY_TYPE}-${groups.length > 1 ? `${surfaceId}-` : ""}${callId}`;
      const surface = creates
        ? {
            activityId: before?.turn === this.#turn ? before.activityId : newId,
            operations,
            turn: this.#turn,
            guard,
          }
        : before;
      if (!surface || this.#own.surfaces.has(surfaceId)) return [];
      const update = creates
        ? undefined
        : surface.guard?.result(callId, JSON.stringify({ [OPERATIONS_KEY]: operations }));
      if (update === NOTICES.result) return [];
      if (!creates) for (const operation of operations) surface.operations.push(operation);
      this.#surfaces.set(surfaceId, surface);
      const wasNotice = this.#notices.delete(surface.activityId);
      const appended = creates || wasNotice ? undefined : operations;
      return this.#changeOf(surface.activityId, { [OPERATIONS_KEY]: surface.operations }, appended);
    });
  }

  #changeOf(id: string, content: JsonObject, appended?: unknown[]): Change[] {
    if (this.#own.activities.has(id)) return [];
    return [{ activity: { id, role: "activity", activityType: ACTIVITY_TYPE, content }, appended }];
  }
}

/** Empty if any operation cannot be read. */
function bySurface(sent: unknown[]): { surfaceId: string; operations: unknown[]; creates: boolean }[] {
  const read = orRefusal(() => sent.map((operation) => ({ ...readOperation(operation), operation })));
  if (read instanceof SurfaceRefusal) return [];
  return [...Map.groupBy(read, ({ surfaceId }) => surfaceId)].map(([surfaceId, group]) => ({
    surfaceId,
    operations: group.map(({ operation }) => operation),
    creates: group.some(({ kind }) => kind === "create"),
  }));
}

function withKnownCatalog(operation: unknown): unknown {
  if (!isObject(operation)) return operation;
  const { createSurface } = operation;
  if (!isObject(createSurface) || !isBasicCatalog(createSurface.catalogId)) return operation;
  return { ...operation, createSurface: { ...createSurface, catalogId: BASIC_CATALOG } };
}
