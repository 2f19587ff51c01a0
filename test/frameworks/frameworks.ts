import { readFileSync } from "node:fs";

/**
 * By folder under examples/agents, the slowest first. `path` is the adapter's route, if not `/`.
 * `reason` is that of its interrupts, if the relay has to work out their call.
 * `lacks` names each cell that the framework itself cannot pass, with how it fails.
 */
export const FRAMEWORKS = {
  "langgraph-js": { name: "LangGraph.js", reason: "on_interrupt" },
  claude: {
    name: "Claude",
    yes: { behavior: "allow" },
    no: { behavior: "deny" },
  },
  crewai: { name: "CrewAI", reason: "on_interrupt" },
  mastra: { name: "Mastra", reason: "mastra:tool_approval" },
  langgraph: { name: "LangGraph", reason: "on_interrupt" },
  "pydantic-ai": { name: "Pydantic AI" },
  microsoft: {
    name: "Microsoft",
    lacks: {
      "Two payments, one denied": /^the payees: expected { asked: \[ 'Ada', 'Ada', 'Bo' \], paid: \[\] }/,
    },
  },
  adk: { name: "ADK" },
  strands: { name: "Strands" },
  agno: {
    name: "Agno",
    path: "/agui",
  },
  llamaindex: { name: "LlamaIndex", path: "/run" },
  tanstack: { name: "TanStack AI", lacks: { "Shared state": /^the prompt: .* to contain 'NOK'/ } },
};

export const exampleFolder = (key) => `examples/agents/${key}`;

export const exampleOptions = (key) => JSON.parse(readFileSync(`${exampleFolder(key)}/relay.json`, "utf8"));
