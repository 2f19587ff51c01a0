import { configFromVariables } from "./config/variables.ts";
import { createRelay } from "./index.ts";

const relay = createRelay(configFromVariables);

export default relay.worker;
export const { Thread, Owner, Tenant } = relay;
