import { buildApp } from "../../examples/copilotkit/demo/site.ts";

export default function setup() {
  buildApp();
}
