import "./no-eval.ts";
import "../../../src/client/react/components/styles.css";
import "./styles.css";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";

const agentUrl = await (await fetch("/agent-url")).text();
createRoot(document.body.appendChild(document.createElement("div"))).render(<App agentUrl={agentUrl} />);
