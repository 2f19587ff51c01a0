#!/usr/bin/env node
import { createRequire } from "node:module";
import { parseArgs } from "node:util";
import { init } from "./init.ts";
import { signingKey, webhookSecret } from "./keys.ts";
import { localToken } from "./token.ts";

interface Command {
  usage: string;
  about: string;
  run(args: string[]): string | Promise<string>;
}

const COMMANDS: Record<string, Command> = {
  init: {
    usage: "init [folder] [--agent URL]",
    about:
      "Writes a Worker, its wrangler.toml and local keys. It overwrites nothing.\n      --agent is your agent's endpoint, by default http://127.0.0.1:8000/.",
    run(args) {
      const options = { agent: { type: "string", default: "http://127.0.0.1:8000/" } } as const;
      const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
      if (positionals.length > 1) throw new Error("init takes one folder.");
      return init(positionals[0] ?? ".", values.agent);
    },
  },
  keygen: {
    usage: "keygen [--webhook]",
    about: "Prints a new private ES256 key, for RELAY_SIGNING_KEY. With --webhook, a webhook's secret instead.",
    run(args) {
      const { values } = parseArgs({ args, options: { webhook: { type: "boolean" } } });
      return values.webhook ? webhookSecret() : signingKey();
    },
  },
  token: {
    usage: 'token [--user NAME] [--scope "a b"] [--audience NAME] [--tenant NAME] [--claim NAME=VALUE]',
    about: [
      "Prints a one-hour token for wrangler dev, signed with AUTH_SECRET from .dev.vars.",
      "--audience NAME In place of AUTH_AUDIENCE, such as the one in OPERATOR_AUTH.",
      "--tenant NAME   For the claim that AUTH_TENANT_CLAIM names. By default local-tenant.",
      "--claim N=V     Any other, such as plan=pro, limit=500 or roles=[a,b]. May be repeated.",
    ].join("\n      "),
    run(args) {
      const options = {
        user: { type: "string", default: "local-user" },
        scope: { type: "string", multiple: true },
        claim: { type: "string", multiple: true },
        claims: { type: "string", multiple: true },
        audience: { type: "string" },
        tenant: { type: "string" },
      } as const;
      const { values } = parseArgs({ args, options });
      return localToken(values);
    },
  },
  check: {
    usage: "check [--env NAME]",
    about: [
      "Validates this project's configuration and bindings, as a deploy would have them. It reaches no network.",
      "--env NAME          A named environment of the Wrangler file.",
      "--config FILE       The Wrangler file, if not the nearest one.",
      "--secrets-file FILE The real secrets, as wrangler deploy takes them. Otherwise they get stand-ins.",
      "--dev               Checks what wrangler dev would run, with .dev.vars.",
      "--base-path PATH    Where your Worker serves the relay, if not at its root.",
      "--strict            Fails on warnings too.",
    ].join("\n      "),
    async run(args) {
      requireNode("check");
      return (await import("./check/index.ts")).check(args);
    },
  },
  doctor: {
    usage: "doctor URL [--token JWT]",
    about: [
      "Checks an agent or, with --token, a deployed relay. It makes real runs. Each failure names its cure.",
      "--token JWT          A user's token for the relay, or - to read it from standard input.",
      "--token-header NAME  Where the relay expects it, if not in Authorization.",
      "--key FILE           The relay's signing key, or a .dev.vars, for an agent that checks assertions.",
      "--audience, --issuer What that agent expects, if not the defaults.",
      '--header "Name: x"   Sent with every request. May be repeated.',
      "--prompt TEXT        The message to send.",
      "--timeout SECONDS    For each request. By default 120.",
    ].join("\n      "),
    async run(args) {
      requireNode("doctor");
      // It loads most of the relay, which the other commands should not wait for.
      return (await import("./doctor/index.ts")).doctor(args);
    },
  },
  verify: {
    usage: "verify EXPORT... --keys JWKS [--head FILE] [--save-head FILE]",
    about: [
      "Checks that an export of receipts is one tenant's whole chain, as the relay signed it.",
      "EXPORT           A file with one page or many, or - for standard input.",
      "--keys JWKS      The relay's public keys, as a file or a URL. May be repeated.",
      "--head FILE      A head that was kept from an earlier export. The chain must agree with it.",
      "--save-head FILE Where to write the new head. A head that is there is checked first, like --head.",
    ].join("\n      "),
    run: async (args) => (await import("./verify/index.ts")).verify(args),
  },
};

function requireNode(command: string): void {
  if (Number.parseInt(process.versions.node, 10) < 22)
    throw new Error(`${command} needs Node 22 or later, and this is ${process.version}.`);
}

function help(commands: Command[]): string {
  return `Usage:\n${commands.map(({ usage, about }) => `  agui-relay ${usage}\n      ${about}`).join("\n")}`;
}

async function main([name = "--help", ...args]: string[]): Promise<string> {
  const asksForHelp = (word: string): boolean => word === "--help" || word === "-h";
  if (asksForHelp(name) || name === "help") return help(Object.values(COMMANDS));
  if (name === "--version") return createRequire(import.meta.url)("agui-relay/package.json").version;
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command)
    throw new Error(`There is no command ${JSON.stringify(name)}.\n\n${help(Object.values(COMMANDS))}`);
  return args.some(asksForHelp) ? help([command]) : command.run(args);
}

try {
  console.log(await main(process.argv.slice(2)));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
