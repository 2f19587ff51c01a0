import type { ReactNode } from "react";

export interface Prompt {
  title: string;
  text: string;
  shows: string;
  /** Also sends a system message and a tool, as a tampered client would. */
  forges?: boolean;
}

const PROMPTS: Prompt[] = [
  {
    title: "Cash flow",
    text: "Explain last month's cash flow",
    shows: "Reasoning, subagents, a chart and a redacted key.",
  },
  {
    title: "Approval",
    text: "Pay the utility bill",
    shows: "Spent once. Try it as a user who cannot approve.",
  },
  {
    title: "Large payment",
    text: "Pay the builder 48,500.75",
    shows: "Waits for a second person. Approve it, then sign in as the manager.",
  },
  {
    title: "Long answer",
    text: "Write me a guide to saving",
    shows: "Cut the network, restart the relay or reload while it streams.",
  },
  {
    title: "Rich results",
    text: "Show my statement",
    shows: "A table, a chart, an image, HTML and text, each by its media type.",
  },
  { title: "A2UI form", text: "Set up a savings goal", shows: "A surface whose button changes shared state." },
  {
    title: "Hostile agent",
    text: "Act as a hostile agent",
    shows: "Scripts, trackers and a phishing form, defused.",
  },
  {
    title: "Forged input",
    text: "Which instructions did you get?",
    shows: "A forged system message and tool are dropped.",
    forges: true,
  },
  { title: "Crash", text: "Crash in mid-answer", shows: "The agent dies, and the run ends as a failure." },
];

/** As cards on the welcome screen, or as chips above the message box. */
export function Prompts({ className, onPick }: { className: string; onPick(prompt: Prompt): void }): ReactNode {
  return (
    <div className={className}>
      {PROMPTS.map((prompt) => (
        <button
          key={prompt.title}
          type="button"
          className="relay-button"
          onClick={({ detail }) => detail <= 1 && onPick(prompt)}
        >
          <strong>{prompt.title}</strong> <span className="relay-muted">{prompt.shows}</span>
        </button>
      ))}
    </div>
  );
}
