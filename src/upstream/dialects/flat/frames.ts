import { z } from "zod";

const count = z.int().min(0).nullish();
const frame = z.object({ run_id: z.string().nullish() });

/** The snake_case events that published guides describe and no official SDK reads. */
export const flatFrameSchema = z.discriminatedUnion("event", [
  frame.extend({
    event: z.literal("RUN_STARTED"),
    parent_run_id: z.string().nullish(),
    agent_id: z.string().nullish(),
    metadata: z.record(z.string(), z.unknown()).nullish(),
  }),
  frame.extend({
    event: z.literal("TEXT_DELTA"),
    delta: z.string(),
    index: z.int().nullish(),
    role: z.enum(["assistant", "system_thought"]).nullish(),
  }),
  frame.extend({
    event: z.literal("TOOL_CALL_START"),
    tool_call_id: z.string(),
    tool_name: z.string(),
    arguments: z.union([z.string(), z.record(z.string(), z.unknown())]).nullish(),
  }),
  frame.extend({ event: z.literal("TOOL_CALL_DELTA"), tool_call_id: z.string(), arguments: z.string() }),
  frame.extend({
    event: z.literal("TOOL_RESULT"),
    tool_call_id: z.string(),
    status: z.string().nullish(),
    content_type: z.string().nullish(),
    data: z.unknown().optional(),
  }),
  frame.extend({
    event: z.literal("INTERRUPT"),
    interrupt_id: z.string(),
    reason: z.string().nullish(),
    prompt: z.string().nullish(),
    required_action: z
      .object({ type: z.string().nullish(), schema: z.record(z.string(), z.unknown()).nullish() })
      .nullish(),
  }),
  frame.extend({
    event: z.literal("RUN_FINISHED"),
    status: z.enum(["completed", "interrupted", "failed", "cancelled"]),
    duration_ms: z.number().nullish(),
    token_usage: z
      .object({ input_tokens: count, output_tokens: count, cached_tokens: count, total_tokens: count })
      .nullish(),
  }),
]);

export type FlatFrame<Name = string> = Extract<z.output<typeof flatFrameSchema>, { event: Name }>;

export const FLAT_EVENTS = new Set<unknown>(flatFrameSchema.options.map((option) => option.shape.event.value));
