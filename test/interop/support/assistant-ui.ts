import { ExportedMessageRepository } from "@assistant-ui/core";
import { AssistantRuntimeProvider, useAssistantTool } from "@assistant-ui/core/react";
import {
  fromAgUiMessages,
  useAgUiInterrupts,
  useAgUiRuntime,
  useAgUiSubmitInterruptResponses,
} from "@assistant-ui/react-ag-ui";
import { createElement } from "react";
import { create } from "react-test-renderer";
import { onTestFinished } from "vitest";
import { AssistantUiAgent } from "../../../src/client/assistant-ui/index.ts";
import { until } from "../../support/client.ts";
import { SET_THEME } from "./model.ts";

export function agentFor({ relay, client }, options) {
  return new AssistantUiAgent({
    url: `${relay.url}${client.agentPath}`,
    threadId: "t",
    token: () => client.token,
    toRepository: (messages) => ExportedMessageRepository.fromArray(fromAgUiMessages(messages)),
    ...options,
  });
}

/** A page with assistant-ui's real runtime and one frontend tool, once its history has loaded. */
export async function openPage(agent) {
  const page = {
    agent,
    themes: [],
    errors: [],
    get state() {
      return page.thread.getState();
    },
    /** One line for each part on screen. */
    get lines() {
      return page.state.messages.flatMap(({ role, content }) => content.map((part) => lineFor(role, part)));
    },
    say: (text) => page.thread.append(text),
    /** The controls of the message that shows this line. */
    message: (line) =>
      page.thread.getMessageByIndex(
        page.state.messages.findIndex(({ role, content }) =>
          content.some((part) => lineFor(role, part) === line),
        ),
      ),
    edit(text, newText) {
      const { composer } = page.message(`user: ${text}`);
      composer.beginEdit();
      composer.setText(newText);
      composer.send();
    },
    settlesOn: (line) => until(() => !page.state.isRunning && page.lines.at(-1) === line),
    answer: (payload) =>
      page.submit(page.interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }))),
    close: () => renderer.unmount(),
  };
  const history = agent.history ?? { load: async () => ({ messages: [] }), append: async () => {} };
  const tool = {
    toolName: SET_THEME.name,
    description: SET_THEME.description,
    parameters: SET_THEME.parameters,
    execute({ theme }) {
      page.themes.push(theme);
      return { applied: true };
    },
  };
  const loading = Promise.withResolvers();
  const adapters = { history: { ...history, load: () => history.load().finally(loading.resolve) } };

  function Chat() {
    useAssistantTool(tool);
    page.interrupts = useAgUiInterrupts();
    page.submit = useAgUiSubmitInterruptResponses();
    return null;
  }
  function App() {
    const runtime = useAgUiRuntime({ agent, adapters, onError: (error) => page.errors.push(error) });
    page.thread = runtime.thread;
    return createElement(AssistantRuntimeProvider, { runtime }, createElement(Chat));
  }
  const renderer = create(createElement(App));
  onTestFinished(page.close);
  await loading.promise;
  await until(() => !page.state.isLoading);
  return page;
}

function lineFor(role, part) {
  return part.type === "tool-call"
    ? `${part.toolName}: ${JSON.stringify(part.result)}`
    : `${role}: ${part.text}`;
}
