import { installPackages } from "../../examples/demo/install.ts";

export function installInterop() {
  installPackages(import.meta.dirname, "about 700 MB");
}
