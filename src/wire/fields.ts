import type * as agui from "@ag-ui/core";
import { AgentCapabilitiesSchema, InterruptSchema, MessageSchema, TokenUsageSchema } from "@ag-ui/core/schemas";
import { z } from "zod";

/**
 * The type of a body with these fields. Where fields have comments, name them first and use this in place of
 * `z.infer`: the compiler drops the comments of an object that is written inside a call from the .d.ts.
 * For the same reason, an array of such bodies names their interface.
 */
export type Body<Fields extends z.ZodRawShape> = z.infer<z.ZodObject<Fields>>;

export const text = z.string();
export const time = z.iso.datetime();
export const count = z.int().min(0);

// Typed by name, so that an editor shows AG-UI's own types and their comments, not a copy of their fields.
export const message: z.ZodType<agui.Message> = MessageSchema;
export const interrupt: z.ZodType<agui.Interrupt> = InterruptSchema;
export const tokenUsage: z.ZodType<agui.TokenUsage> = TokenUsageSchema;
export const capabilities: z.ZodType<agui.AgentCapabilities> = AgentCapabilitiesSchema;
