import "./no-eval.ts";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/transcript.css";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";

const agentUrl = await (await fetch("/agent-url")).text();
const root = document.createElement("div");
document.body.append(root);
createRoot(root).render(<App agentUrl={agentUrl} />);
