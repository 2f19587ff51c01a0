// matrix.test.ts holds each cell to FRAMEWORKS, and this holds the manual to it.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { exampleFolder, FRAMEWORKS } from "./frameworks.ts";
import { isTypeScript } from "./install.ts";
import { SCENARIO } from "./scenario.ts";

const manual = readFileSync("docs/frameworks.md", "utf8");
const tables = manual.match(/(^\|.*\n)+/gm).map((table) => table.trim().split("\n").map(cellsOf));
const rowsUnder = (column) => tables.find(([heading]) => heading.includes(column)).slice(2);
const examples = rowsUnder("Versions");
const failures = rowsUnder("Does not pass");

function cellsOf(line) {
  return line
    .split("|")
    .slice(1, -1)
    .map((cell) => cell.trim().replace(/^\[(.*)\]\(.*\)$/, "$1"));
}

function pinnedBy(key) {
  const folder = exampleFolder(key);
  if (isTypeScript(key)) return JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).dependencies;
  const lines = readFileSync(`${folder}/requirements.txt`, "utf8").trim().split("\n");
  return Object.fromEntries(lines.map((line) => line.replace(/\[.*\]/, "").split("==")));
}

test("the manual lists the frameworks that are tested", () => {
  const names = Object.values(FRAMEWORKS).map(({ name }) => name);
  expect(examples.map(([name]) => name).sort()).toEqual(names.sort());
});

test("the manual lists the scenarios that are played", () => {
  const [, list] = /plays these scenarios:\n\n(.*?)\n\n/s.exec(manual);
  const listed = list
    .replace(/^- \*\*.*?\*\*/gm, "")
    .split(/[;.]/)
    .map((name) => name.trim());
  const played = Object.keys(SCENARIO).map((name) => name.toLowerCase());
  expect(listed.filter(Boolean).sort()).toEqual(played.sort());
});

test.for(Object.keys(FRAMEWORKS))("%s: the manual has its results, path and versions", (key) => {
  const { name, path = "/", lacks = {} } = FRAMEWORKS[key];
  const failed = failures.filter((row) => row[0] === name).map((row) => row[1]);
  expect(failed.sort()).toEqual(Object.keys(lacks).sort());
  const [, statedPath, versions] = examples.find((row) => row[0] === name);
  expect(statedPath).toBe(`\`${path}\``);
  const stated = versions.split(", ").map((entry) => entry.replaceAll("`", "").split(" "));
  expect(pinnedBy(key)).toMatchObject(Object.fromEntries(stated));
});
