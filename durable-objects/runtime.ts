import { hexDigest } from "../src/base/digest.ts";
import { RelayError } from "../src/base/errors.ts";
import { isObject, member } from "../src/base/json.ts";
import { type OwnerId, ownerKey, ownerOf } from "../src/config/caller.ts";
import { type Config, parseConfig } from "../src/config/config.ts";
import { Misconfiguration, misconfigured } from "../src/config/misconfigured.ts";
import type { OwnerRpc, ThreadAddress, ThreadRpc } from "./contracts.ts";

/** A Worker's validated configuration, and the way to its objects. */
export class Runtime {
  readonly config: Config;
  readonly #threads: DurableObjectNamespace<ThreadRpc>;
  readonly #owners: DurableObjectNamespace<OwnerRpc>;

  constructor(env: object, configure: () => unknown) {
    const given = callConfigure(configure);
    try {
      this.config = parseConfig(given, Reflect.get(env, "PLAIN_TEXT"));
      this.#threads = namespaceOf<ThreadRpc>(env, "THREADS", this.config);
      this.#owners = namespaceOf<OwnerRpc>(env, "OWNERS", this.config);
    } catch (error) {
      throw error instanceof RelayError ? new Misconfiguration(error, member(given, "origins")) : error;
    }
  }

  thread(objectName: string): DurableObjectStub<ThreadRpc> {
    return this.#threads.getByName(objectName);
  }

  owner(owner: OwnerId): DurableObjectStub<OwnerRpc> {
    return this.#owners.getByName(hexDigest(ownerKey(owner)));
  }
}

/** The owner is part of the name, so another user's thread id leads to another, empty, object. */
export function threadAddress(owner: OwnerId, agent: string, threadId: string): ThreadAddress {
  const name = hexDigest(JSON.stringify([ownerKey(owner), agent, threadId]));
  return { name, owner: ownerOf(owner), agent, threadId };
}

function callConfigure(configure: () => unknown): unknown {
  try {
    return configure();
  } catch (error) {
    if (error instanceof RelayError) throw error;
    // The message could quote a secret that failed to parse, and anyone may read this answer.
    throw misconfigured(
      `The function given to createRelay threw ${error instanceof Error ? error.name : "a value"}.`,
    );
  }
}

function namespaceOf<Rpc extends Rpc.DurableObjectBranded>(
  env: object,
  binding: string,
  config: Config,
): DurableObjectNamespace<Rpc> {
  const namespace: unknown = Reflect.get(env, binding);
  if (!isNamespace<Rpc>(namespace))
    throw misconfigured(`${binding}: bind it as a Durable Object namespace. Each Wrangler [env] needs its own`);
  try {
    return config.jurisdiction ? namespace.jurisdiction(config.jurisdiction) : namespace;
  } catch {
    throw misconfigured("jurisdiction: this runtime has none, as is the case locally");
  }
}

function isNamespace<Rpc extends Rpc.DurableObjectBranded>(
  value: unknown,
): value is DurableObjectNamespace<Rpc> {
  return isObject(value) && typeof value.getByName === "function";
}
