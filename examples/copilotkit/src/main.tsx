import { CopilotKitProvider } from "@copilotkit/react-core/v2";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { headers, settings } from "./session.ts";

const root = document.getElementById("root");
if (!root) throw new Error("The page has no #root.");

createRoot(root).render(
  <StrictMode>
    {/* The inspector fetches from CopilotKit's servers. The relay's /info switches telemetry off. */}
    <CopilotKitProvider {...settings} headers={headers} enableInspector={false}>
      <App />
    </CopilotKitProvider>
  </StrictMode>,
);
