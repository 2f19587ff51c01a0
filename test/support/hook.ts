import { createElement, StrictMode } from "react";
import { create } from "react-test-renderer";
import { expect, onTestFinished } from "vitest";
import { useRelay } from "../../src/client/react/index.ts";
import { until } from "./client.ts";

/** Renders the hook. `shows` waits for a render that matches. */
export async function mount(agent, options) {
  const screen = {
    renders: [],
    shows: (expected) => expect.poll(() => screen.view, { timeout: 20_000 }).toMatchObject(expected),
  };
  function Chat() {
    screen.view = useRelay(agent, options);
    screen.renders.push(screen.view);
    return null;
  }
  const root = create(createElement(StrictMode, null, createElement(Chat)));
  screen.unmount = () => root.unmount();
  onTestFinished(screen.unmount);
  await until(() => agent.subscribers.length > 0);
  return screen;
}
