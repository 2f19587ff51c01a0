// biome-ignore-all assist/source/organizeImports: the globals must exist before the client loads.
import { tell } from "./host.ts";
import "./globals.ts";
import { createElement } from "react";
import { create } from "react-test-renderer";
import { RelayAgent } from "../../../src/client/index.ts";
import { useRelay, useThreads } from "../../../src/client/react/hooks.ts";

function Chat({ agent }) {
  const chat = useRelay(agent);
  const { threads } = useThreads(agent);
  globalThis.chat = chat;
  tell("render", { ...chat, threads, error: chat.error?.code ?? chat.error?.stack });
  return null;
}

globalThis.openChat = ({ token, ...options }) => {
  globalThis.agent = new RelayAgent({ ...options, token: () => token, minDelayMs: 10 });
  create(createElement(Chat, { agent: globalThis.agent }));
};
