import { Chat, promptLines } from "./chat.ts";
import { isResult } from "./model/replies.ts";

/** What one cell of the table works with: its own users, and its own view of the model and the bank. */
export function openCell(
  { model, wire, agent, relay, login },
  { yes = { approved: true }, no = { approved: false } },
) {
  const tag = crypto.randomUUID().slice(0, 6);
  const cell = {
    tag,
    /** The payments that the cell's user has approved. No other may ever be made. */
    approved: [],
    yes: { status: "resolved", payload: yes },
    no: { status: "resolved", payload: no },
    login: (user = "ann", scope = "payments:approve") => login(`${user}-${tag}`, scope),
    chat: async (user, scope) => new Chat(await cell.login(user, scope), tag),
    withholdApprovals: wire.withholdApprovals,
    cut: () => wire.cut(tag),
    restartRelay: () => relay.kill().then(relay.start),
    exchanges: () => wire.exchanges(tag),
    /** What the agent was asked and how it answered, such as `POST 200`. */
    requests: () => cell.exchanges().map(({ method, status }) => `${method} ${status}`),
    prompts: () => model.prompts.filter((prompt) => prompt.tag === tag),
    lastPrompt: () => cell.prompts().at(-1),
    /** The conversation that the model was last sent. */
    heard: () => promptLines(cell.lastPrompt()),
    /** The tool results in it. */
    results: () =>
      cell
        .lastPrompt()
        .messages.filter(isResult)
        .map(({ text }) => text),
    payments: () =>
      [...agent.output.matchAll(new RegExp(`Paid (\\d+ to \\w+) #${tag}`, "g"))].map(([, paid]) => paid),
  };
  return cell;
}
