import { installPackages } from "../../examples/demo/install.ts";

export default function setup() {
  installPackages(import.meta.dirname, "about 300 MB");
}
