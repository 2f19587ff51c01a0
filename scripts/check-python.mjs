// Lints all the Python, then checks the kit as users get it: installed by pip, with no path into the checkout.
// The same environment then decodes the relay's spans. Set PYTHON to try another interpreter.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const venv = mkdtempSync(join(tmpdir(), "agui-relay-python-"));
process.on("exit", () => rmSync(venv, { recursive: true, force: true }));

function run(command, args, cwd = ".") {
  const { status, error } = spawnSync(command, args, { cwd, stdio: "inherit" });
  if (status === 0) return;
  console.error(
    error ? `Could not run ${command}. This needs Python 3.11 or later.` : `Failed: ${args.join(" ")}`,
  );
  process.exit(1);
}

const python = join(venv, process.platform === "win32" ? "Scripts" : "bin", "python");
const install = (...args) => run(python, ["-m", "pip", "install", "--quiet", "--no-compile", ...args]);

run(process.env.PYTHON ?? "python3", ["-m", "venv", venv]);
install("pip>=25.1"); // For --group.
// This takes the last commit, not the working tree.
install(`agui-relay @ git+${pathToFileURL(resolve("."))}#subdirectory=python`);
run(python, ["-c", "from agui_relay import RelayMiddleware, caller, take_approval"]);
install("--group", "python/pyproject.toml:dev", "--group", "python/pyproject.toml:otlp");
install("--force-reinstall", "--no-deps", "./python");

run(python, ["-m", "ruff", "check"]);
run(python, ["-m", "ruff", "format", "--check"]);
run(python, ["-m", "mypy"], "python");
run(python, ["-m", "pytest", "--quiet"], "python");

process.env.PYTHON = python;
run(process.execPath, ["--test", "test/otlp/decoder.test.ts"]);
