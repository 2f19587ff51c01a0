// CopilotKit's own runtime as a Worker, for the benchmark. It keeps threads in memory and checks no token.
import { HttpAgent } from "@ag-ui/client";
import { CopilotRuntime, createCopilotRuntimeHandler, InMemoryAgentRunner } from "@copilotkit/runtime/v2";

let handler: (request: Request) => Promise<Response>;

export default {
  fetch(request, env) {
    const agents = { default: new HttpAgent({ url: env.AGENT_URL }) };
    handler ??= createCopilotRuntimeHandler({
      runtime: new CopilotRuntime({ agents, runner: new InMemoryAgentRunner() }),
      basePath: "/copilotkit",
    });
    return handler(request);
  },
};
