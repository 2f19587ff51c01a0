import type { ActivityMessage } from "@ag-ui/core";
import { type ComponentType, createContext, type ReactNode, useContext } from "react";
import type { RelayActions, RelayView } from "../hooks.ts";

/** What `useRelay` returns. */
export type Relay = RelayView & RelayActions;

/** One piece of content: a message's text, a tool's result or a file. None of it is to be trusted. */
export interface RendererProps {
  /** In lower case, without parameters. The agent's own text is `text/markdown`. */
  mediaType: string;
  /** Empty for a file that is not inline text. */
  text: string;
  /** A file's address, if it is inline, the relay's own or on `mediaOrigins`. */
  url: string | undefined;
  /** A file's name, if it has one. */
  name: string | undefined;
  /** The content as text or as a link. Return it for what you cannot draw. It is also shown if you throw. */
  fallback: ReactNode;
}

/** An activity message, such as an A2UI surface, and the thread to act on. */
export interface ActivityProps {
  message: ActivityMessage;
  relay: Relay;
}

/** What `RunViewer` and `SubagentCard` share. Define renderers outside your component, so that they keep their state. */
export interface ViewerOptions {
  /** What `useRelay` returns. */
  relay: Relay;
  /** By media type, such as `text/markdown` or `audio/*`. They replace the built-in ones: images, tables and charts. */
  renderers?: Record<string, ComponentType<RendererProps>>;
  /** By `activityType`. Default: none, so an activity is shown as JSON. */
  activities?: Record<string, ComponentType<ActivityProps>>;
  /** Origins whose images and files are loaded, beside the relay's own. Default: none. */
  mediaOrigins?: readonly string[];
}

export const Scope = createContext<ViewerOptions | undefined>(undefined);

export function useScope(): ViewerOptions {
  const scope = useContext(Scope);
  if (!scope) throw new Error("This belongs inside a RunViewer or a SubagentCard.");
  return scope;
}

/** The agent chooses the key, so `constructor` must find nothing. */
export function lookUp<Value>(table: Record<string, Value> | undefined, key: string): Value | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}
