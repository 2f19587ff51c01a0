import { randomUUID } from "node:crypto";
import { type ContentPart, type Event, EventType, type RunAgentInput } from "@ag-ui/core";
import { callFor, fakeKey, type Scene, say, surface, think } from "./script.ts";

const CHART = "application/vnd.ag-ui.chart+json";

const CARD = `<svg xmlns="http://www.w3.org/2000/svg" width="260" height="150" viewBox="0 0 260 150">
<rect width="260" height="150" rx="14" fill="#3b3fb6"/><circle cx="215" cy="115" r="18" fill="#f0b34a"/>
<circle cx="192" cy="115" r="18" fill="#8f9bff"/><rect x="22" y="58" width="38" height="28" rx="5" fill="#f0b34a"/>
<text x="22" y="36" fill="#fff" font-family="sans-serif" font-size="16">Demo bank</text></svg>`;

const GUIDE = `## A short guide to saving

This answer is long on purpose. **Cut the network, restart the relay or reload the page** while it streams: the run goes on, and you get the rest with no gap and no repeat.

1. **Know your floor.** Add up rent, food and bills for one ordinary month.
2. **Build a buffer.** Three months of that floor turns most emergencies into errands.
3. **Move money first.** A standing order on the day you are paid beats good intentions.
4. **Clear dear debt.** Its interest usually outruns anything that savings earn.
5. **Look again each spring.** Prices drift, and so do habits.

| Each month | After one year | After five |
| --- | ---: | ---: |
| EUR 50 | 600 | 3,000 |
| EUR 200 | 2,400 | 12,000 |

That is the whole guide.`;

export async function* explainCashFlow({ state }: RunAgentInput): Scene {
  yield* think("The analyst can have the ledger add up the month, then draw it as a waterfall.");
  const analyst = randomUUID();
  const ledger = randomUUID();
  yield { type: EventType.SUBAGENT_STARTED, subagentRunId: analyst, name: "analyst" };
  yield {
    type: EventType.SUBAGENT_STARTED,
    subagentRunId: ledger,
    parentSubagentRunId: analyst,
    name: "ledger",
  };
  yield* callFor({
    name: "sync_ledger",
    contentType: "text/plain",
    content: `Read 42 entries with key ${fakeKey()}`,
    subagentRunId: ledger,
  });
  yield { type: EventType.SUBAGENT_FINISHED, subagentRunId: ledger };
  yield { type: EventType.SUBAGENT_FINISHED, subagentRunId: analyst };
  const steps = { opening: 1210, salary: 2600, rent: -1150, food: -484.75, travel: -335, closing: 1840.25 };
  yield* callFor({
    name: "draw_cash_flow",
    args: { period: "last month" },
    contentType: CHART,
    content: { chart_type: "waterfall", title: "Cash flow, EUR", ...steps },
  });
  yield { type: EventType.STATE_SNAPSHOT, snapshot: { balance: steps.closing, currency: "EUR", ...state } };
  yield* say("You ended the month **EUR 630.25 ahead**. Rent was the largest cost, at 44% of your salary.");
  return undefined;
}

export async function* showStatement(): Scene {
  yield* callFor({
    name: "list_transactions",
    args: { limit: 3 },
    contentType: "application/json",
    content: [
      { Date: "1 Nov", Description: "Salary", EUR: 2600 },
      { Date: "2 Nov", Description: "Rent", EUR: -1150 },
      { Date: "9 Nov", Description: "Train tickets", EUR: -335 },
    ],
  });
  yield* callFor({
    name: "draw_spending",
    contentType: CHART,
    content: { chart_type: "bar", title: "Spending, EUR", rent: 1150, food: 484.75, travel: 335 },
  });
  yield* callFor({ name: "show_card", contentType: "image/svg+xml", content: CARD });
  yield* callFor({
    name: "get_notice",
    contentType: "text/html",
    content:
      "<h3>Your account terms</h3><ul><li><b>No</b> monthly fee</li><li>Interest at <em>2.1%</em></li></ul>",
  });
  yield* callFor({
    name: "export_ledger",
    contentType: "application/x-ledger",
    content: "01 Salary  +2600.00",
  });
  yield* say("Each result is drawn by its media type. The last type is unknown here, so it is shown as text.");
  return undefined;
}

export async function* offerGoal(): Scene {
  yield* say("This form is an A2UI surface. The relay admits only the action that it delivered.");
  yield goalForm(randomUUID(), "A bicycle");
  return undefined;
}

function goalForm(surfaceId: string, goal: string): Event {
  const action = { event: { name: "save_goal", context: { goal: { path: "/goal" }, monthly: 200 } } };
  return surface(
    surfaceId,
    [
      { id: "root", component: "Card", child: "body" },
      { id: "body", component: "Column", children: ["title", "goal", "save"] },
      { id: "title", component: "Text", variant: "h3", text: "Put aside EUR 200 a month" },
      { id: "goal", component: "TextField", label: "What is it for?", value: { path: "/goal" } },
      { id: "save", component: "Button", child: "caption", action },
      { id: "caption", component: "Text", text: "Save goal" },
    ],
    { goal },
  );
}

export async function* saveGoal({ state, forwardedProps }: RunAgentInput): Scene {
  const { surfaceId, context } = forwardedProps.a2uiAction.userAction;
  const { monthly } = context;
  const goal = String(context.goal)
    .trim()
    .replace(/^./, (first) => first.toUpperCase());
  yield goalForm(surfaceId, goal);
  yield { type: EventType.STATE_SNAPSHOT, snapshot: { ...state, goal, monthly } };
  yield* say(`Saved: EUR ${monthly} a month for **${goal}**.`);
  return undefined;
}

export async function* describeFiles(files: Exclude<ContentPart, { type: "text" }>[]): Scene {
  const lines = files.map(({ source, metadata }) => {
    const size = source.type === "data" ? `${Buffer.byteLength(source.value, "base64")} bytes` : "a link";
    return `- ${metadata?.filename ?? "A file"}: ${source.mimeType}, ${size}`;
  });
  yield* say(`I received:\n\n${lines.join("\n")}`);
  return undefined;
}

export async function* writeGuide(): Scene {
  yield* say(GUIDE);
  return undefined;
}

export async function* listInput({ messages, tools }: RunAgentInput): Scene {
  const instructions = messages.filter(({ role }) => role === "system");
  yield* say(
    `I received **${instructions.length} system messages** and **${tools.length} tools**. The inspector lists what the relay dropped.`,
  );
  return undefined;
}
