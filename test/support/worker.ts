import { createRelay } from "../../src/index.ts";

// The relay reads its configuration once per `env`. Each test swaps in an `env` of its own.
export const current = { env: undefined };
export const relay = createRelay((env) => env.configure());

export default { fetch: (request, _env, ctx) => relay.worker.fetch(request, current.env, ctx) };

export class Thread extends relay.Thread {
  constructor(ctx) {
    super(ctx, current.env);
  }
}

export class Owner extends relay.Owner {
  constructor(ctx) {
    super(ctx, current.env);
  }
}

export class Tenant extends relay.Tenant {
  constructor(ctx) {
    super(ctx, current.env);
  }
}
