// The Durable Objects. Local workerd gives any class SQLite, so these mistakes would first show on Cloudflare.
import { type Finding, fail, ok, warn } from "../report.ts";
import { keyIn, type Target } from "./target.ts";

/** Each binding, and the class of `createRelay` that it must lead to. */
const CLASSES: Record<string, string> = { THREADS: "Thread", OWNERS: "Owner", TENANTS: "Tenant" };
const OPTIONAL = "TENANTS";

export function bindingOf({ settings }: Target, name: string) {
  return settings.durable_objects.bindings.find((binding) => binding.name === name);
}

/** Whether `checkBindings` says why a local Worker lacks this binding. */
export function isExplained(target: Target, name: string): boolean {
  return bindingOf(target, name) ? otherWorker(target, name) !== undefined : name !== OPTIONAL;
}

export function howToBind(target: Target, name: string): string {
  const inheritance = target.env ? " An environment inherits no bindings." : "";
  return `Add it to ${keyIn(target, "durable_objects.bindings")}, with the class_name ${CLASSES[name]}.${inheritance}`;
}

export function checkBindings(target: Target): Finding[] {
  const { tools, settings } = target;
  const usesSqlite = tools
    .wrangler()
    .unstable_getDurableObjectClassNameToUseSQLiteMap(settings.migrations, settings.exports);
  const names = Object.keys(CLASSES);
  const findings = names.flatMap((name) => checkBinding(target, name, usesSqlite) ?? []);
  const bound = names.filter((name) => bindingOf(target, name));
  return findings.length > 0 ? findings : [ok("Bindings", `${bound.join(", ")}, with SQLite storage.`)];
}

function checkBinding(target: Target, name: string, usesSqlite: Map<string, boolean>): Finding | undefined {
  const className = bindingOf(target, name)?.class_name;
  if (className === undefined)
    return name === OPTIONAL ? undefined : fail("Bindings", `${name} is not bound.`, howToBind(target, name));
  const worker = otherWorker(target, name);
  if (worker)
    return warn(
      "Bindings",
      `${name} leads to the Worker ${worker}, whose data and configuration it shares.`,
      "Remove its script_name, unless you mean that.",
    );
  const rival = Object.entries(CLASSES).find(
    ([other, otherClass]) => other !== name && className === otherClass,
  );
  if (rival)
    return fail(
      "Bindings",
      `${name} is bound to ${className}, the class for ${rival[0]}.`,
      `Bind it to ${CLASSES[name]}.`,
    );
  const isSqlite = usesSqlite.get(className);
  if (isSqlite) return undefined;
  const declare =
    target.settings.migrations.length > 0
      ? `list ${className} in a migration's new_sqlite_classes`
      : `give exports.${className} the type "durable-object" and the storage "sqlite"`;
  return isSqlite === undefined
    ? fail("Storage", `No export or migration creates ${className}.`, `In the Wrangler file, ${declare}.`)
    : fail(
        "Storage",
        `${className} has key-value storage, and the relay needs SQLite.`,
        `Instead, ${declare}. A class that is deployed cannot change its storage, and needs a new name.`,
      );
}

function otherWorker(target: Target, name: string): string | undefined {
  const worker = bindingOf(target, name)?.script_name;
  return worker === target.settings.name ? undefined : worker;
}
