export { AssistantUiAgent, type AssistantUiAgentConfig, type HistoryAdapter } from "./agent.ts";
