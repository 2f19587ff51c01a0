// The floor for any Worker in front of an agent: it hands the body on, and runs no code per byte.
export default {
  fetch: (request, env) => fetch(env.AGENT_URL, request),
};
