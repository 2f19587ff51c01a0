import { createElement, StrictMode } from "react";
import { create } from "react-test-renderer";
import { expect, onTestFinished } from "vitest";
import { useRelay } from "../../src/client/react/hooks.ts";
import { until } from "./client.ts";

/** Renders the hook. `shows` waits for a render that matches. */
export async function mount(agent, options, useHook = useRelay) {
  const screen = {
    renders: [],
    shows: (expected) => expect.poll(() => screen.view, { timeout: 20_000 }).toMatchObject(expected),
  };
  function Chat() {
    screen.view = useHook(agent, options);
    screen.renders.push(screen.view);
    return null;
  }
  const root = create(createElement(StrictMode, null, createElement(Chat)));
  screen.unmount = () => root.unmount();
  onTestFinished(screen.unmount);
  await until(() => agent.subscribers.length > 0);
  return screen;
}

/** A device's network, which a test switches. While it is down, `losesAnswers` lets requests through and loses only their answers. */
export function network(isUp) {
  const wakers = new Set();
  const net = {
    isUp,
    losesAnswers: false,
    /** How many requests with a body have failed. */
    lost: 0,
    wake: () => [...wakers].forEach((wake) => void wake()),
    options: {
      watchWake: (wake) => wakers.add(wake) && (() => wakers.delete(wake)),
      async fetch(url, init) {
        if (net.isUp) return fetch(url, init);
        if (net.losesAnswers) await fetch(url, init);
        if (init.body) net.lost++;
        throw new TypeError("fetch failed");
      },
    },
  };
  return net;
}
