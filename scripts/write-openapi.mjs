import { readFileSync, writeFileSync } from "node:fs";
import { openApiDocument } from "../src/openapi/document.ts";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
writeFileSync("docs/openapi.json", `${JSON.stringify(openApiDocument(version), null, 1)}\n`);
